"""Programs written for ONNX Runtime give the same answers under `python -m onnxjit.ort`."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnxjit.ort
import pytest
from huggingface_hub import hf_hub_download
from numpy.random import default_rng

from bench.zoo.cases import CASES
from bench.zoo.environments import APPLICATIONS
from bench.zoo.folders import CHECKOUT
from bench.zoo.minilm import sentences
from bench.zoo.reference import Reference
from bench.zoo.tolerance import APPLICATION

PROGRAMS = Path(__file__).parent / "programs"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def run(command, results, arguments):
    # With no variants allowed, a size that needed a new compile would be an error.
    environment = os.environ | {"ONNXJIT_FLAGS": "--no-cache --max-variants=0"}
    python = APPLICATIONS.interpreter()
    subprocess.run([python, *command, results, *arguments], env=environment, check=True)
    return dict(np.load(results))


@pytest.fixture
def agreed_results(tmp_path):
    """Runs a program on both engines, and returns its results if they are the same."""

    def compare(program, *arguments):
        script = PROGRAMS / program
        expected = run([script], tmp_path / "expected.npz", arguments)
        actual = run(["-m", "onnxjit.ort", script], tmp_path / "actual.npz", arguments)
        for name in expected:
            assert APPLICATION.mismatch([actual[name]], [expected[name]]) is None, name
        return actual

    return compare


@pytest.fixture(scope="module")
def voice():
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", VOICE)


def test_rapidocr_reads_pages(agreed_results):
    text = agreed_results("read_text.py")["text"]
    assert {"The ferry leaves at dawn", "Invoice 2041", "Mind the gap"} <= set(text)


def test_magika_identifies_files(agreed_results):
    types = {
        "dev": "shell",
        "pyproject.toml": "toml",
        "bench/zoo/cases.py": "python",
        "bindings/java/pom.xml": "xml",
        "core/session/options.cpp": "cpp",
        "docs/python.md": "markdown",
    }
    results = agreed_results("identify_files.py", *(CHECKOUT / file for file in types))
    assert list(results["labels"]) == [*types.values()] * 2


def test_piper_speaks(agreed_results, voice):
    results = agreed_results("speak.py", voice)
    assert len(set(results["lengths"])) == 3
    assert results["audio"].std() > 0.01


def test_silero_vad_finds_speech_between_silences(agreed_results, voice, tmp_path):
    speech = tmp_path / "speech.npz"
    run([PROGRAMS / "speak.py"], speech, [voice])
    for probabilities in agreed_results("detect_speech.py", speech).values():
        spoken = probabilities[0] > 0.5
        assert spoken.mean() > 0.4
        assert not spoken[:10].any()
        assert not spoken[-10:].any()


@pytest.mark.parametrize("name", ["minilm_16", "minilm_f16_16", "minilm_int8_16"])
def test_minilm_embeds_sentences_of_any_length(name):
    case = CASES[name]
    session = onnxjit.ort.InferenceSession(case.model_file())
    reference = Reference(case.model_file())
    rng = default_rng(1)
    for batch, length in [(1, 16), (4, 23), (2, 100), (1, 5)]:
        feed = sentences(rng, length, batch)
        assert case.tolerance.mismatch(session.run(None, feed), reference.run(feed)) is None
    assert session.execution_session.stats.variants == 0
