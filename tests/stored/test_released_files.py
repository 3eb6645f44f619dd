"""What users stored with a release still opens.

Each folder here holds files that were made with the release of its name, and is never changed. The
library and the jar are `zdlc`'s from `MODEL`, for x86-64. The other files are for `cnn`.
"""

import lzma
import platform
from pathlib import Path

import onnxjit
import pytest
from PyRuntime import OMExecutionSession

from tests.backends.support import cnn, images
from tests.bindings.programs import output_of
from tests.operators.support import assert_same, onnx_runtime, random
from tests.zdlc.support import CLIENTS
from tests.zdlc.test_clients import JAR, MODEL, assert_prints_the_outputs, link

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the files hold x86-64 code")


@pytest.fixture(params=["0.1.0"])
def release(request):
    return Path(__file__).parent / request.param


def unpack(release, name, folder):
    (folder / name).write_bytes(lzma.decompress((release / f"{name}.xz").read_bytes()))
    return folder / name


@on_x86
@pytest.mark.unsanitized
def test_a_library_runs_in_a_session_and_in_new_clients(release, tmp_path):
    library = unpack(release, "model.so", tmp_path)
    feed = {"a": random(3, 20), "b": random(3, 5)}
    expected = onnx_runtime(MODEL, feed)
    session = onnxjit.ExecutionSession(library)
    assert [port.type for port in session.inputs] == ["float32[?, 20]", "float32[?, 5]"]
    assert_same(session.run(feed), expected, 1e-5, 1e-5)
    assert_same(session.run(feed, outputs=["best"]), expected[1:2], 0, 0)
    assert_same(OMExecutionSession(str(library)).run([*feed.values()]), expected, 1e-5, 1e-5)
    assert_prints_the_outputs(output_of(link("g++ -std=c++11", "client.cpp", tmp_path)))


@on_x86
@pytest.mark.unsanitized
@pytest.mark.parametrize("first", [[], [JAR]], ids=["its own classes", "today's classes"])
def test_a_jar_runs_in_a_new_client(release, first, tmp_path):
    jar = unpack(release, "model.jar", tmp_path)
    output_of("javac", "-cp", JAR, "-d", tmp_path, CLIENTS / "Client.java")
    classes = ":".join(map(str, [tmp_path, *first, jar]))
    assert_prints_the_outputs(output_of("java", "-cp", classes, "Client"))


def test_a_placement_file_places_as_it_did(release, tmp_path):
    stored, saved = release / "placement.json", tmp_path / "placement.json"
    session = onnxjit.ExecutionSession(
        cnn(), load_device_placement_file=stored, save_device_placement_file=saved
    )
    elsewhere = {node.name: node.device for node in session.placement if node.device != "opencl"}
    assert elsewhere == {"pool": "cpu", "softmax": "interpreter"}
    assert saved.read_text() == stored.read_text()
    assert_same(session.run(images()), onnx_runtime(cnn(), images()), 1e-4, 1e-6)


def test_a_config_file_sets_what_it_did(release):
    session = onnxjit.ExecutionSession(cnn(), config_file=release / "config.json")
    assert (session.backend, session.threads) == ("cpu", 1)
    assert session.inputs[0].type == "float32[2, 3, 19, 21]"
    assert [node.name for node in session.placement if node.device == "interpreter"] == ["pool"]
    assert_same(session.run(images()), onnx_runtime(cnn(), images()), 1e-4, 1e-6)
