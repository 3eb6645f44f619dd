"""The samples that generate text, on tiny models."""

import sys

import onnx

from tests.bindings.programs import SAMPLES, output_of
from tests.generation.decoders import Oracle, decoder
from tests.generation.test_folders_and_text import WRITTEN, write_folder


def test_python_answers_each_prompt(tmp_path):
    script, folder = SAMPLES / "text" / "generate.py", write_folder(tmp_path)
    assert output_of(sys.executable, script, folder, "Hi", "Bye") == f"{WRITTEN}\n" * 2


def test_java_gives_onnx_runtimes_greedy_tokens(built_jar, tmp_path):
    model = decoder("group_query")
    onnx.save(model, tmp_path / "model.onnx")
    program = ("java", "-cp", built_jar, SAMPLES / "text" / "Generate.java")
    added = output_of(*program, tmp_path / "model.onnx", "20", "5", "17", "3").split()
    assert len(added) == 20
    Oracle(model).assert_greedy([5, 17, 3], list(map(int, added)))
