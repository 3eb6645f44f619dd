"""Operators that pick, place and sort elements."""

from typing import Any

import numpy as np
import onnxjit
import pytest

from tests.operators.support import check, check_fails, node_model, onnx_runtime, random

FIVE = np.arange(1, 6, dtype=np.float32)
MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)
WORDS = np.array(["pear", "fig", "pear", "", "apple"], object)
NO_INDICES = np.zeros(0, np.int64)
FAULTS = onnxjit.InvalidModel, onnxjit.InvalidInput, onnxjit.RunError


def case(operator: str, *operands: Any, expected: Any, **attributes: Any) -> Any:
    outputs = len(expected) if isinstance(expected, list) else 1
    model, feed = node_model(operator, *operands, outputs=outputs, **attributes)
    return pytest.param(model, feed, expected, id=operator)


@pytest.mark.parametrize(
    ("model", "feed", "expected"),
    [
        case("Gather", FIVE, [-1, -3, 0], expected=FIVE[[4, 2, 0]]),
        case("GatherND", MATRIX, [[-1, -1], [0, -2]], expected=np.float32([11, 2])),
        case("GatherND", MATRIX, [[1]], opset=11, expected=MATRIX[1:2]),
        case("GatherElements", MATRIX, [[-1], [1]], axis=1, expected=np.float32([[3], [5]])),
        case("Scatter", FIVE, [1], FIVE[4:], opset=9, expected=FIVE[[0, 4, 2, 3, 4]]),
        case("ScatterElements", FIVE, NO_INDICES, FIVE[:0], expected=FIVE),
        case("ScatterElements", WORDS, [-1], WORDS[1:2], expected=WORDS[[0, 1, 2, 3, 1]]),
        case(
            "ScatterND",
            [True, False],
            [[0], [0]],
            [True, True],
            reduction="add",
            expected=np.array([True, False]),
        ),
        case(
            "ScatterND",
            np.float16([1, 2]),
            [[0], [0]],
            np.float16([np.nan, 5]),
            reduction="max",
            expected=np.float16([np.nan, 2]),
        ),
        case("ScatterND", [-4, 7], [[0]], [1], reduction="mean", expected=np.array([-2, 7])),
        case("Compress", WORDS, [False, True], expected=WORDS[1:2]),
        case("Compress", MATRIX, [False] * 3, axis=0, expected=MATRIX[:0]),
        case("Tile", MATRIX, [0, 2], expected=np.tile(MATRIX, (0, 2))),
        case("Tile", FIVE, np.float32(2), np.float32(0), opset=1, expected=np.tile(FIVE, 2)),
        case("Trilu", MATRIX, np.iinfo(np.int64).min, expected=MATRIX),
        case("OneHot", [-1, 1], 2, [0, 5], opset=9, expected=np.array([[0, 0], [0, 5]])),
        case("OneHot", [-1, 2], 2, [0, 5], opset=11, expected=np.array([[0, 5], [0, 0]])),
        case("TopK", FIVE, opset=1, k=2, expected=[FIVE[[4, 3]], np.array([4, 3])]),
        case("TopK", FIVE, [0], opset=10, expected=[FIVE[:0], NO_INDICES]),
        case(
            "TopK",
            np.float32([-0.0, np.nan, 0, -np.inf, np.inf]),
            [4],
            expected=[np.float32([np.nan, np.inf, 0, 0]), np.array([1, 4, 0, 2])],
        ),
        case("TopK", np.uint64([1, 2**63]), [1], expected=[np.uint64([2**63]), np.array([1])]),
        case("Unique", WORDS, expected=list(np.unique(WORDS, True, True, True))),
        case("Unique", FIVE[:0], expected=[FIVE[:0], NO_INDICES, NO_INDICES, NO_INDICES]),
    ],
)
def test_gives(model: Any, feed: Any, expected: Any) -> None:
    check(model, feed, expected)


@pytest.mark.parametrize(
    ("model", "feed", "message"),
    [
        case("Gather", FIVE, [5], expected="out of range"),
        case("GatherElements", MATRIX, [[0] * 5], expected="out of range"),
        case("GatherND", MATRIX, [[0, 4]], expected="out of range"),
        case("ScatterElements", MATRIX, [[4]], MATRIX[:1, :1], axis=1, expected="out of range"),
        case("ScatterND", MATRIX, [[-4]], MATRIX[:1], expected="out of range"),
        case("ScatterND", MATRIX, [[0]], MATRIX[:1, :3], expected="updates"),
        case("TensorScatter", MATRIX, MATRIX[:, :2], [0, 3, 0], axis=1, expected="out of range"),
        case("ReverseSequence", MATRIX, [1, 2, 3, 4], expected="out of range"),
        case("Compress", FIVE[:1], [False, True], expected="out of range"),
        case("MaxUnpool", random(1, 1, 1), [[[2]]], kernel_shape=[2], expected="out of range"),
        case("TopK", FIVE, [6], expected="only 5"),
        case("Tile", FIVE, [-1], expected="at least 0"),
        case("DepthToSpace", random(1, 3, 2, 2), blocksize=2, expected="channels"),
        case("Col2Im", random(1, 2, 3), [5], [2], expected="columns"),
    ],
)
def test_refuses(model: Any, feed: Any, message: str) -> None:
    check_fails(model, feed, message, FAULTS)


@pytest.mark.parametrize("k", [1, 40, 3000])
def test_top_k_of_long_rows_with_ties(k: int) -> None:
    x = random(3000, 3, low=0, high=500, dtype=np.int32)
    order = np.argsort(-x, 0, kind="stable")[:k]
    model = node_model("TopK", x, [k], axis=0, outputs=2)
    check(*model, [np.take_along_axis(x, order, 0), order], forms=["weights"])


@pytest.mark.parametrize("centred", [0, 1])
def test_non_max_suppression_of_many_boxes(centred: int) -> None:
    boxes, scores = random(2, 500, 4, low=0, high=9), random(2, 3, 500)
    limits = [30], np.float32([0.4]), np.float32([-1])
    check(
        *node_model(
            "NonMaxSuppression", boxes, scores, *limits, opset=10, center_point_box=centred
        ),
        onnx_runtime,
    )


def test_gather_elements_does_not_broadcast_its_indices():
    model, feed = node_model("GatherElements", random(3, 4), np.array([[2, 0]]), axis=1, opset=21)
    check(model, feed, onnx_runtime)
