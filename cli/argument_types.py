"""Checked conversions for argparse, whose messages use these functions' names."""

import math


def positive_integer(text: str) -> int:
    if (value := int(text)) <= 0:
        raise ValueError(text)
    return value


def positive_number(text: str) -> float:
    if not 0 < (value := float(text)) < math.inf:
        raise ValueError(text)
    return value
