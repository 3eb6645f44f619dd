"""A file that is no model is refused with what it seems to be instead."""

import io
import pickle
import zipfile

import numpy as np
import onnxjit
import pytest

from tests.operators.support import in_form, node_model, random, text_model


def checkpoint() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    return content.getvalue()


MODEL = in_form(*node_model("MatMul", random(2, 40), random(40, 40)), "weights")[0]
WHOLE = MODEL.SerializeToString()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (WHOLE[: len(WHOLE) // 2], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html>\n<html><body>Not found</body></html>", "HTML page"),
        (checkpoint(), "PyTorch checkpoint"),
        (pickle.dumps({"weight": [1.0]}, protocol=2), "PyTorch checkpoint"),
        (b"Entry not found", "text file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_says_what_the_file_looks_like(content, cause, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    with pytest.raises(onnxjit.InvalidModel, match=rf"model\.onnx.* it is .*{cause}"):
        onnxjit.ExecutionSession(path)


def test_a_model_that_is_cut_anywhere_is_invalid():
    for length in [*range(150), *range(len(WHOLE) - 60, len(WHOLE) - 6)]:
        with pytest.raises(onnxjit.InvalidModel):
            onnxjit.ExecutionSession(WHOLE[:length], cache=False)


def test_all_unsupported_nodes_are_in_one_message():
    model = text_model("""g (float[2] x, bool c) => (float[2] y) {
        a = local.Frobnicate(x)
        b = com.microsoft.Twiddle(a)
        y = If(c) <then_branch = t () => (p) { p = local.Mangle(b) },
                   else_branch = e () => (q) { q = Relu(b) }>
    }""")
    with pytest.raises(onnxjit.Unsupported) as caught:
        onnxjit.ExecutionSession(model)
    assert all(name in str(caught.value) for name in ("Frobnicate", "Twiddle", "Mangle"))


def test_an_input_of_the_wrong_type_is_named_and_spoils_nothing():
    session = onnxjit.ExecutionSession(text_model("g (int32[2] ids) => (y) { y = Neg(ids) }"))
    with pytest.raises(onnxjit.InvalidInput, match=r"'ids'.*int32.*float32"):
        session.run([np.float32([0.5, 1])])
    assert session.run([np.int32([1, 2])])[0].tolist() == [-1, -2]
