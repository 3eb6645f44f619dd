"""The samples whose models come from the hub."""

import sys

import pytest

from bench.applications.table import pictures
from bench.zoo.hub import exported
from tests.bindings.programs import SAMPLES, output_of

HELP_DESK = SAMPLES / "search" / "help_desk.txt"


def test_classify_names_what_is_in_pictures():
    script, model = SAMPLES / "images" / "classify.py", exported("microsoft/resnet-50")
    output = output_of(sys.executable, script, model, *pictures(), "--top=2")
    _, temple, _, _, *flower = (line.split()[-1] for line in output.splitlines())
    # As with transformers' own preparation on ONNX Runtime, which takes the dahlia for a wax light.
    assert (temple, flower) == ("palace", ["light", "daisy"])


@pytest.mark.parametrize(
    ("question", "answer", "encoding"),
    [
        ("I can't log in", "2: Use the link", "utf-8"),
        ("When do I get my money back?", "1: Refunds", "utf-8-sig"),
        ("How should I clean this sweater?", "7: Wash woollens", "utf-16"),
    ],
)
def test_search_finds_a_line_by_its_meaning(question, answer, encoding, tmp_path):
    file = tmp_path / "déjà vu.txt"
    file.write_text(HELP_DESK.read_text(), encoding, newline="\r\n")
    output = output_of(sys.executable, SAMPLES / "search" / "search.py", file, question, "--top=1")
    assert answer in output
