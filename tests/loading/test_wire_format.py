"""Encodings that protobuf allows, and that ONNX's own writers do not use."""

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal

from tests.operators.support import BACKENDS, random, run, with_weights

W = random(2048)
FEED = {"x": random(2048, low=1)}

START, END = b"\xa3\x06", b"\xa4\x06"  # Of a group with the field number 100.
# It holds a number, a group, and a long field 7, which outside a group would be the model's graph.
GROUP = START + b"\x08\x01" + START + END + b"\x3a\x80\x40" + b"\xff" * 8192 + END


def adder():
    return with_weights("g (float[2048] x) => (y) { y = Add(x, w) }", w=W)


@pytest.mark.parametrize("backend", BACKENDS)
def test_unknown_groups(backend, tmp_path):
    model = adder()
    for message in (model, model.graph, model.graph.initializer[0], model.graph.node[0]):
        message.MergeFromString(GROUP)
    content = GROUP + model.SerializeToString()
    assert content.count(GROUP) == 5
    assert np.array_equal(
        onnx.numpy_helper.to_array(onnx.load_from_string(content).graph.initializer[0]), W
    )
    (tmp_path / "model.onnx").write_bytes(content)
    for source in content, tmp_path / "model.onnx":
        assert_array_equal(run(source, FEED, backend=backend)[0], FEED["x"] + W)


@pytest.mark.parametrize("tail", [START, END, START + b"\xac\x06", START * 100_000], ids=len)
def test_a_broken_group_is_refused(tail):
    with pytest.raises(onnxjit.InvalidModel, match="truncated or damaged"):
        onnxjit.ExecutionSession(adder().SerializeToString() + tail)
