"""Weights in files beside the model."""

import numpy as np
import onnxjit
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto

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
        ({"location": "w.bin", "offset": -4}, "not an offset"),
    ],
)
def test_a_bad_location_is_refused(folder, entries, message):
    entries = {**entries, "location": entries["location"].format(folder=folder)}
    with pytest.raises(onnxjit.InvalidModel, match=message):
        load(folder, adder(**entries))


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
