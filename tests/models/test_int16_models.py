"""With trained weights, int16 stays close to f32, and gives the same labels and transcripts."""

import numpy as np
import onnxjit
import pytest
from numpy.random import default_rng
from tokenizers import Tokenizer

from bench.applications.table import TABLE
from bench.zoo.cases import CASES, GROUPS
from bench.zoo.hub import exported
from bench.zoo.minilm import SENTENCES, sentences
from bench.zoo.photographs import photographs
from bench.zoo.reference import Reference
from bench.zoo.tolerance import INT16_TRAINED, largest_error


def agreed_outputs(path, feed, tolerance=INT16_TRAINED):
    """The first output in int16, and ONNX Runtime's in f32."""
    actual = onnxjit.ExecutionSession(path, cache=False, precision="int16").run(feed)
    expected = Reference(path).run(feed)
    print(f"{largest_error(actual, expected):.1e}")
    assert tolerance.mismatch(actual, expected) is None
    return actual[0], expected[0]


@pytest.mark.parametrize("case", GROUPS["int16"], ids=lambda case: case.name)
def test_the_suite(case):
    agreed_outputs(case.model_file(), case.inputs(), case.tolerance)


def test_minilm():
    agreed_outputs(CASES["minilm_8x64"].model_file(), sentences(default_rng(1), 64, 8))


def test_bert_base_names_the_same_words():
    folder = exported("google-bert/bert-base-uncased")
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json").compile()
    ids = np.array([tokenizer.encode(" ".join(SENTENCES)).ids])
    ids[:, 5::9] = 103  # [MASK]
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    actual, expected = agreed_outputs(folder / "model.onnx", feed)
    np.testing.assert_array_equal(actual.argmax(axis=-1), expected.argmax(axis=-1))


def test_dinov2():
    feed = {"pixel_values": photographs(224)["pixels"]}
    agreed_outputs(exported("facebook/dinov2-small") / "model.onnx", feed)


def test_resnet50_names_the_same_five_classes():
    actual, expected = agreed_outputs(CASES["resnet50_trained"].model_file(), photographs(224))
    assert (-actual).argsort()[:, :5].tolist() == (-expected).argsort()[:, :5].tolist()


def test_whisper_writes_the_same_words(tmp_path):
    flags = {"ONNXJIT_FLAGS": "--no-cache --precision=int16"}
    TABLE["whisper_tiny"].run(tmp_path / "expected.npz")
    TABLE["whisper_tiny"].run(tmp_path / "actual.npz", ["-m", "onnxjit.ort"], flags)
    actual, expected = (np.load(tmp_path / f"{name}.npz") for name in ("actual", "expected"))
    print(f"{largest_error([actual['logits']], [expected['logits']]):.1e}")
    assert actual["text"] == expected["text"]
    assert INT16_TRAINED.mismatch([actual["logits"]], [expected["logits"]]) is None
