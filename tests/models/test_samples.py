"""The samples whose models come from the hub."""

import sys

import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer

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


def test_generate_gives_onnx_runtimes_greedy_tokens():
    folder, prompt = exported("distilbert/distilgpt2"), "The ferry leaves at dawn, and"
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    empty = np.zeros((1, 12, 0, 64), np.float32)
    tokens = list(tokenizer.encode(prompt).ids)
    for _ in range(50):
        ids = np.array([tokens])
        feed = {port.name: empty for port in session.get_inputs()} | {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "position_ids": np.arange(ids.size)[np.newaxis],
        }
        tokens.append(int(session.run(["logits"], feed)[0][0, -1].argmax()))
    script = SAMPLES / "text" / "generate.py"
    output = output_of(sys.executable, script, folder, prompt, "--tokens=50")
    assert output.rstrip("\n") == tokenizer.decode(tokens).rstrip("\n")
