"""Programs written for ONNX Runtime give the same answers under `python -m onnxjit.ort`."""

import numpy as np
import onnxjit
import pytest
from huggingface_hub import hf_hub_download
from numpy.random import default_rng

from bench.applications.table import SOURCE_FILES, TABLE

# With no variants allowed, a size that needed a new compile would be an error.
STRICT = {"ONNXJIT_FLAGS": "--no-cache --max-variants=0"}


@pytest.fixture
def agreed_results(tmp_path):
    """Runs an application on both engines, and returns its results if they are the same."""

    def compare(name):
        application = TABLE[name]
        application.run(tmp_path / "expected.npz")
        application.run(tmp_path / "actual.npz", ["-m", "onnxjit.ort"], STRICT)
        actual, expected = (dict(np.load(tmp_path / f"{x}.npz")) for x in ("actual", "expected"))
        for key in expected:
            assert application.tolerance.mismatch([actual[key]], [expected[key]]) is None, key
        return actual

    return compare


def test_rapidocr_reads_pages(agreed_results):
    text = agreed_results("rapidocr")["text"]
    assert {"The ferry leaves at dawn", "Invoice 2041", "Mind the gap"} <= set(text)


def test_magika_identifies_files(agreed_results):
    assert list(agreed_results("magika")["labels"]) == [*SOURCE_FILES.values()] * 2


def test_piper_speaks(agreed_results):
    results = agreed_results("piper")
    assert len(set(results["lengths"])) == 3
    assert results["audio"].std() > 0.01


def test_kokoro_speaks(agreed_results):
    results = agreed_results("kokoro")
    assert len(set(results["lengths"])) == 2
    assert results["audio"].std() > 0.01


def test_silero_vad_finds_speech_between_silences(agreed_results):
    for probabilities in agreed_results("silero_vad").values():
        spoken = probabilities[0] > 0.5
        assert spoken.mean() > 0.4
        assert not spoken[:10].any()
        assert not spoken[-10:].any()


@pytest.mark.parametrize("name", ["minilm", "minilm_f16", "minilm_int8"])
def test_minilm_embeds_a_sentence_alike_with_padding_and_without(agreed_results, name):
    results = agreed_results(name)
    nearest = (results["single"] @ results["batch"].T).argmax(axis=1)
    assert list(nearest) == list(range(len(nearest)))


def test_whisper_transcribes_speech(agreed_results):
    (text,) = agreed_results("whisper_tiny")["text"]
    assert "unless the fog is too thick" in text


def test_t5_translates(agreed_results):
    house, meeting, _ = agreed_results("t5_small")["text"]
    assert house == "Das Haus ist wunderbar."
    assert "Donnerstag" in meeting


def test_gpt2_continues_prompts(agreed_results):
    texts = agreed_results("distilgpt2")["text"]
    assert len(set(texts)) == 4
    assert len(texts[0].split()) > 12


def test_detr_finds_objects(agreed_results):
    assert len(agreed_results("detr")["labels"]) > 0


def test_mask_rcnn_outlines_objects(agreed_results):
    results = agreed_results("mask_rcnn")
    assert len(np.unique(results["boxes"], axis=0)) > 10


def test_quantised_kokoro_loads_and_runs():
    """Without one of its voices the sound is chaotic, so only its form can be checked."""
    model = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx")
    feed = {
        "input_ids": [[0, 50, 83, 54, 156, 57, 135, 0]],
        "style": default_rng(1).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": [1.0],
    }
    (waveform,) = onnxjit.ExecutionSession(model, cache=False).run(feed)
    assert waveform.shape[0] == 1
    assert waveform.shape[1] > 1000
    assert np.isfinite(waveform).all()
