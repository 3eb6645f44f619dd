import sys

import pytest

from tests.bindings.programs import DIGITS, SAMPLES, output_of


@pytest.fixture(scope="session")
def expected() -> str:
    """What the samples print on this machine."""
    return output_of(sys.executable, SAMPLES / "python" / "read_digit.py", DIGITS)
