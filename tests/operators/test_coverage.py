"""The operator table against the standard, and against its page in the docs."""

import re

from tools import operators_page


def test_the_page_is_current() -> None:
    assert operators_page.PAGE.read_text() == operators_page.page(), (
        "run `./dev run python tools/operators_page.py`"
    )


def test_every_standard_operator_is_there() -> None:
    missing = re.findall(r"^\| (\w+) .*not supported\*\* \|$", operators_page.page(), re.MULTILINE)
    assert missing == ["ImageDecoder"]
