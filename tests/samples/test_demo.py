"""samples/digits/demo.py, which is `./dev demo`."""

import re
import sys

from tests.bindings.programs import SAMPLES, output_of


def test_reads_digits_that_training_never_saw():
    output = output_of(sys.executable, SAMPLES / "digits" / "demo.py")
    right, count = map(int, re.search(r"\((\d+) of (\d+) digits", output).groups())
    assert right > 0.97 * count
