"""Weights that a program gives in memory, and the model that `optimized_model_filepath` saves."""

import shutil

import ml_dtypes
import numpy as np
import onnx
import onnxjit.ort
import onnxruntime
import pytest
from numpy.testing import assert_equal
from onnx import numpy_helper
from onnxjit.ort import InferenceSession, OrtValue, SessionOptions, errors

from tests.operators.support import text_model

SIZE = 512
X, W, B = (np.arange(SIZE, dtype=np.float32) * scale for scale in (1, 2, 3))


@pytest.fixture
def path(tmp_path):
    """Of x * w + b, whose weights are in the files "w" and "b"; a sub-graph holds b."""
    model = text_model(f"""g (float[{SIZE}] x) => (float[{SIZE}] y) <bool yes = {{1}}> {{
        t = Mul(x, w)
        y = If(yes) <then_branch = a () => (float[{SIZE}] p) {{ p = Add(t, b) }},
                     else_branch = c () => (float[{SIZE}] q) {{ q = Neg(t) }}>
    }}""")
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    model.graph.node[1].attribute[0].g.initializer.append(numpy_helper.from_array(B, "b"))
    path = tmp_path / "source" / "model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False)
    return path


def give(ort, way, array):
    options = ort.SessionOptions()
    if way == "files":
        options.add_external_initializers_from_files_in_memory(
            ["./w", "b"], [array, B], [array.nbytes, B.nbytes]
        )
        return options, None
    value = ort.OrtValue.ortvalue_from_numpy(array)
    if way == "shared":
        options.add_initializer("w", value)
        options.add_initializer("of_another_model", value)
    else:
        options.add_external_initializers(["w"], [value])
    return options, value


@pytest.mark.parametrize("way", ["shared", "external", "files"])
def test_each_load_uses_the_weights_that_it_is_given(ort, path, way):
    assert_equal(ort.InferenceSession(path).run(None, {"x": X}), [X * W + B])
    for weights in (W + 1, W + 2):
        options, _kept = give(ort, way, weights)
        assert_equal(ort.InferenceSession(path, options).run(None, {"x": X}), [X * weights + B])
    assert_equal(ort.InferenceSession(path).run(None, {"x": X}), [X * W + B])


@pytest.mark.parametrize("way", ["shared", "external", "files"])
def test_the_file_of_a_given_weight_need_not_exist(path, way):
    (path.parent / "w").unlink()
    weights = W + 1
    session = InferenceSession(path, give(onnxjit.ort, way, weights)[0])
    weights[:] = 0
    assert_equal(session.run(None, {"x": X}), [X * (W + 1) + B])


def test_given_weights_do_not_let_the_others_link_outside(path, tmp_path):
    (path.parent / "b").symlink_to((path.parent / "b").rename(tmp_path / "elsewhere"))
    with pytest.raises(errors.Fail, match="'b' is outside the model's folder"):
        InferenceSession(path, give(onnxjit.ort, "external", W)[0])


@pytest.mark.parametrize(
    "body",
    [
        "w = Constant<value = float[2] {1, 1}>()  y = Add(x, w)",
        """y = If(c) <then_branch = a () => (float[2] p) <float[2] w = {1, 1}> { p = Add(x, w) },
                      else_branch = b () => (float[2] q) { q = Neg(x) }>""",
    ],
    ids=["constant", "sub-graph"],
)
def test_an_initializer_may_be_anywhere(ort, body):
    model = text_model(f"g (float[2] x, bool c) => (y) {{ {body} }}").SerializeToString()
    options, _kept = give(ort, "shared", np.float32([5, 6]))
    feed = {"x": np.float32([1, 1]), "c": np.array(True)}
    assert_equal(ort.InferenceSession(model, options).run(None, feed), [[6, 7]])


def test_a_model_and_its_files_all_in_memory(path):
    model = path.read_bytes()
    shutil.rmtree(path.parent)
    session = InferenceSession(model, give(onnxjit.ort, "files", W)[0])
    assert_equal(session.run(None, {"x": X}), [X * W + B])


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.bfloat16, np.int64, object])
@pytest.mark.parametrize("shape", [(), (0,), (3,)])
def test_initializers_of_any_type(dtype, shape):
    def array(first):
        numbers = np.arange(first, first + np.prod(shape, dtype=int)).reshape(shape)
        return (numbers.astype(str) if dtype is object else numbers).astype(dtype)

    model = text_model("g () => (y) { y = Cast<to = 1>(w) }")
    model.graph.initializer.append(numpy_helper.from_array(array(0), "w"))
    options = SessionOptions()
    options.add_initializer("w", OrtValue.ortvalue_from_numpy(array(-2)))
    (y,) = InferenceSession(model.SerializeToString(), options).run(None, {})
    assert_equal(y, array(-2).astype(np.float32))


@pytest.mark.parametrize(
    ("way", "array", "message"),
    [
        ("shared", W[:2], r"'w' is float32\[512\], but the value for it is float32\[2\]"),
        ("external", W.astype(np.float64), "float64"),
        ("files", W[:2], "'w' runs past the end of 'w', which has 8 bytes"),
    ],
)
def test_weights_that_do_not_fit(path, way, array, message):
    with pytest.raises(errors.Fail, match=message):
        InferenceSession(path, give(onnxjit.ort, way, array)[0])


def test_mistakes_in_giving_weights(ort, path):
    options, value = give(ort, "external", W)
    for names in (["w"], ["u", "v"]):
        with pytest.raises(RuntimeError):
            options.add_external_initializers(names, [value])
    options.add_external_initializers(["absent"], [value])
    with pytest.raises(Exception, match=r"FAIL .*absent"):
        ort.InferenceSession(path, options)


@pytest.mark.parametrize("data_file", [None, "all.data"])
def test_the_saved_model_loads_from_anywhere(path, tmp_path, data_file):
    saved = tmp_path / "saved"
    saved.mkdir()
    options = SessionOptions()
    options.optimized_model_filepath = str(saved / "model.onnx")
    if data_file:
        key = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(key, data_file)
    InferenceSession(path, options)
    shutil.rmtree(path.parent)
    moved = saved.rename(tmp_path / "moved")
    assert {file.name for file in moved.iterdir()} == {"model.onnx", data_file} - {None}
    onnx.checker.check_model(moved / "model.onnx")
    assert_equal(
        onnxruntime.InferenceSession(moved / "model.onnx").run(None, {"x": X}), [X * W + B]
    )
