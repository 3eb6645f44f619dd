"""Weights in files beside the model."""

import sys

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, numpy_helper
from onnxjit.cli import zdlc

from tests.bindings.programs import output_of
from tests.operators.support import BACKENDS, random, run, text_model

W = random(300)
FEED = {"x": random(300, low=1)}
EXPECTED = FEED["x"] + W


def with_external(graph, dtype, shape, **entries):
    """The bytes of a model whose initialiser `w` is where `entries` say."""
    model = text_model(graph)
    tensor = model.graph.initializer.add(name="w", data_type=dtype, dims=shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return model.SerializeToString()


def adder(**entries):
    graph = "g (float[300] x) => (y) { y = Add(x, w) }"
    return with_external(graph, TensorProto.FLOAT, W.shape, **entries)


@pytest.fixture
def folder(tmp_path):
    """Holds the weights as `w.bin`, and so does the folder above it."""
    inner = tmp_path / "the modèle"
    inner.mkdir()
    for place in tmp_path, inner:
        (place / "w.bin").write_bytes(W.tobytes())
    return inner


def load(folder, model, **options):
    (folder / "model.onnx").write_bytes(model)
    return onnxjit.ExecutionSession(folder / "model.onnx", cache=False, **options)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_at_any_offset_in_a_subfolder(folder, offset, backend):
    (folder / "data").mkdir()
    (folder / "data" / "w").write_bytes(bytes(offset) + W.tobytes() + b"more")
    session = load(
        folder, adder(location="data/w", offset=offset, length=W.nbytes), backend=backend
    )
    assert_array_equal(session.run(FEED)[0], EXPECTED)


def test_from_bytes_with_a_base_folder(folder):
    assert_array_equal(run(adder(location="w.bin"), FEED, base_dir=folder)[0], EXPECTED)
    with pytest.raises(onnxjit.InvalidModel, match="base_dir"):
        run(adder(location="w.bin"), FEED)


def test_through_the_links_of_a_hub_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    for blob, name, content in ("1f", "model.onnx", adder(location="w")), ("2e", "w", W.tobytes()):
        (blobs / blob).write_bytes(content)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    assert_array_equal(run(snapshot / "model.onnx", FEED)[0], EXPECTED)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_files_are_not_read_after_the_load(folder, backend):
    session = load(folder, adder(location="w.bin"), backend=backend)
    (folder / "w.bin").write_bytes(b"")
    (folder / "model.onnx").write_bytes(b"")
    assert_array_equal(session.run(FEED)[0], EXPECTED)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../w.bin"}, "outside the model's folder"),
        ({"location": "data/../../w.bin"}, "outside the model's folder"),
        ({"location": "{folder}/w.bin"}, "outside the model's folder"),
        ({"location": "absent.bin"}, "cannot read"),
        ({"location": "."}, "cannot read"),
        ({"location": "w.bin", "offset": 1201}, "past the end"),
        ({"location": "w.bin", "offset": 4, "length": 1200}, "past the end"),
        ({"location": "w.bin", "offset": 4}, "needs 1200 bytes"),
        ({"location": "w.bin", "length": 600}, "needs 1200 bytes, but has 600"),
        ({"location": "w.bin", "offset": -4}, "not an offset"),
    ],
)
def test_a_bad_location_is_refused(folder, entries, message):
    entries = {**entries, "location": entries["location"].format(folder=folder)}
    with pytest.raises(onnxjit.InvalidModel, match=message):
        load(folder, adder(**entries))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_length_that_is_not_the_tensors_is_refused(folder, backend):
    (folder / "wide.bin").write_bytes(W.astype(np.float64).tobytes())
    with pytest.raises(onnxjit.InvalidModel, match=r"tensor 'w'.* 1200 bytes, but has 2400"):
        load(folder, adder(location="wide.bin", length=2400), backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_length_of_zero_is_none(folder, backend):
    (folder / "more.bin").write_bytes(bytes(8) + W.tobytes() + b"more")
    session = load(folder, adder(location="more.bin", offset=8, length=0), backend=backend)
    assert_array_equal(session.run(FEED)[0], EXPECTED)


@pytest.mark.parametrize("location", ["link.bin", "linked/w.bin"])
def test_a_link_to_outside_needs_a_base_folder(folder, location):
    (folder / "link.bin").symlink_to("../w.bin")
    (folder / "linked").symlink_to("..")
    with pytest.raises(onnxjit.InvalidModel, match="outside the model's folder; --base-dir"):
        load(folder, adder(location=location))
    assert zdlc.main([str(folder / "model.onnx"), "--EmitONNXIR"]) == 1
    for base in folder, folder.parent:
        session = load(folder, adder(location=location), base_dir=base)
        assert_array_equal(session.run(FEED)[0], EXPECTED)


def test_links_that_stay_in_the_folder(folder, tmp_path):
    (folder / "link.bin").symlink_to(folder / "w.bin")
    (tmp_path / "current").symlink_to(folder)
    session = load(tmp_path / "current", adder(location="link.bin"))
    assert_array_equal(session.run(FEED)[0], EXPECTED)


def test_more_files_than_descriptors(folder):
    names = [f"w{i}" for i in range(40)]
    model = text_model(f"g (float[1] x) => (y) {{ y = Sum(x, {', '.join(names)}) }}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.full(2**18, i, np.float32), name) for i, name in enumerate(names)
    )
    onnx.save(
        model, folder / "many.onnx", save_as_external_data=True, all_tensors_to_one_file=False
    )
    script = """
import onnxjit, resource, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
print(onnxjit.ExecutionSession(sys.argv[1], "interpreter").run([[0.5]])[0][-1])"""
    assert float(output_of(sys.executable, "-c", script, folder / "many.onnx")) == 780.5


@pytest.mark.unsanitized
def test_a_load_does_not_hold_the_weights_twice(folder):
    count, size = 48, 2 << 20
    with open(folder / "all.bin", "wb") as file:
        file.write(b"".join(bytes([i]) * size for i in range(count)))
    nodes = " ".join(f"y{i} = Gather(w{i}, i)" for i in range(count))
    outputs = ", ".join(f"y{i}" for i in range(count))
    model = text_model(f"g (int64 i) => ({outputs}) {{ {nodes} }}")
    for i in range(count):
        tensor = model.graph.initializer.add(name=f"w{i}", data_type=TensorProto.UINT8, dims=[size])
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="all.bin")
        tensor.external_data.add(key="offset", value=str(i * size))
    onnx.save(model, folder / "model.onnx")
    script = """
import onnxjit, re, sys
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
before = peak()
session = onnxjit.ExecutionSession(sys.argv[1], "interpreter")
print(peak() - before, session.run([5])[-1])"""
    growth, last = map(int, output_of(sys.executable, "-c", script, folder / "model.onnx").split())
    assert last == count - 1
    assert count * size < growth < 1.7 * count * size


def test_an_offset_beyond_4_gb(folder):
    with open(folder / "sparse.bin", "wb") as file:
        file.seek(5 << 30)
        file.write(W.tobytes())
    session = load(folder, adder(location="sparse.bin", offset=5 << 30))
    assert_array_equal(session.run(FEED)[0], EXPECTED)


@pytest.mark.full
def test_a_tensor_of_more_than_2_gb(folder):
    size = 2**31 + 8
    with open(folder / "sparse.bin", "wb") as file:
        file.seek(size - 1)
        file.write(b"\x07")
    graph = "g (int64[2] i) => (y) { y = Gather(w, i) }"
    session = load(folder, with_external(graph, TensorProto.UINT8, [size], location="sparse.bin"))
    assert session.run(np.array([0, size - 1]))[0].tolist() == [0, 7]
