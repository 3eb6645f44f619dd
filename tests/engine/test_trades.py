"""The options that trade accuracy for speed, and the code of other architectures."""

import re

import ml_dtypes
import numpy as np
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import in_form, node_model, onnx_runtime, random, run, with_weights


def product(rows: int, depth: int, columns: int):
    x, weights = random(rows, depth), random(depth, columns)
    return *in_form(*node_model("MatMul", x, weights), "weights"), x, weights


def assert_is_product(actual: np.ndarray, x: np.ndarray, weights: np.ndarray):
    """To the rounding of f32 sums, which is a hundredth of what either trade changes."""
    true = x.astype(np.float64) @ weights.astype(np.float64)
    np.testing.assert_allclose(actual, true, rtol=0, atol=3e-6 * np.abs(true).max())


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", [(1, 96, 70), (13, 2050, 33)])
def test_f16_weights_round_the_weights_alone(shape, level):
    model, feed, x, weights = product(*shape)
    with onnxjit.ExecutionSession(model, cache=False, mcpu=level, weights="f16") as narrow:
        (actual,) = narrow.run(feed)
        is_narrow = narrow.stats.weight_bytes < weights.nbytes
    assert is_narrow == (level != "x86-64"), "only a CPU that converts f16 takes the trade"
    stored = weights.astype(np.float16) if is_narrow else weights
    assert_is_product(actual, x, stored)


@pytest.mark.parametrize(
    "scale",
    [
        np.where(np.arange(70) == 9, 7e4, 1),
        np.float32(1e-8),
        np.where(np.arange(70) == 9, 1e-8, 1),
        np.where(np.arange(96) == 9, 1e-8, 1)[:, None],
    ],
)
def test_weights_that_f16_cannot_hold_stay_in_f32(scale):
    x, weights = random(3, 96), (random(96, 70) * scale).astype(np.float32)
    x[:, 9] *= 1e8
    model, feed = in_form(*node_model("MatMul", x, weights), "weights")
    sizes = np.abs(x.astype(np.float64)) @ np.abs(weights)
    error = run(model, feed, weights="f16")[0] - x.astype(np.float64) @ weights
    assert (np.abs(error) <= 1e-6 * sizes).all()


@pytest.mark.parametrize("rows", ["3", "rows"])
@pytest.mark.parametrize(
    ("node", "x_shape", "weight_shape"),
    [
        ("MatMul(x, w)", (3, 96), (96, 70)),
        ("Gemm<transB = 1>(x, w)", (3, 96), (70, 96)),
        ("Conv(x, w)", (3, 64, 14, 14), (64, 64, 1, 1)),
        ("Conv(x, w)", (3, 64, 30, 30), (64, 64, 3, 3)),
    ],
)
def test_one_weight_beyond_f16_gives_no_infinity(node, x_shape, weight_shape, rows):
    feed, weights = {"x": random(*x_shape)}, random(*weight_shape)
    weights.flat[1234] = 7e4
    sizes = ", ".join([rows, *map(str, x_shape[1:])])
    model = with_weights(f"g (float[{sizes}] x) => (y) {{ y = {node} }}", w=weights)
    (true,) = onnx_runtime(model, feed)
    (actual,) = run(model, feed, weights="f16")
    np.testing.assert_allclose(actual, true, rtol=0, atol=1e-3 * np.abs(true).max())


def test_bf16_products_take_the_instruction_where_it_is_faster():
    model, *_ = product(13, 96, 70)
    target = {"mtriple": "x86_64-linux-gnu", "mcpu": "znver4"}
    assert "dpbf16ps" in onnxjit.dump(model, "asm", precision="bf16", **target)
    assert "dpbf16ps" not in onnxjit.dump(model, "asm", **target)


@pytest.mark.parametrize("shape", [(1, 96, 70), (13, 2050, 33)])
def test_bf16_products_round_both_operands_and_sum_in_f32(shape):
    model, feed, x, weights = product(*shape)
    if "vdpbf16ps" in onnxjit.dump(model, "program", precision="bf16"):
        x, weights = x.astype(ml_dtypes.bfloat16), weights.astype(ml_dtypes.bfloat16)
    (actual,) = run(model, feed, precision="bf16")
    assert_is_product(actual, x, weights)


@pytest.mark.parametrize(
    ("target", "multiply_add", "sums"),
    [
        ({"mtriple": "aarch64-linux-gnu"}, r"fmla\s+(v\d+)\.4s", 24),
        ({"mtriple": "x86_64-linux-gnu", "mcpu": "x86-64-v4"}, r"vfmadd\w+ps\s.*(%zmm\d+)", 24),
        ({"mtriple": "x86_64-linux-gnu", "mcpu": "x86-64-v3"}, r"vfmadd\w+ps\s.*(%ymm\d+)", 12),
    ],
)
def test_each_instruction_set_has_its_own_tile(target, multiply_add, sums):
    model, *_ = product(48, 64, 64)
    assert len(set(re.findall(multiply_add, onnxjit.dump(model, "asm", **target)))) >= sums


def test_code_for_another_architecture_is_never_run():
    model, *_ = product(2, 3, 4)
    with pytest.raises(onnxjit.Unsupported, match="inspected, but not run"):
        onnxjit.ExecutionSession(model, mtriple="aarch64-linux-gnu")


def test_a_pass_that_is_skipped_leaves_its_work_undone():
    graph = "g (float[13, 96] x) => (y) { p = MatMul(x, w)  y = Relu(p) }"
    model, x = with_weights(graph, w=random(96, 70)), random(13, 96)
    fused, apart = (
        onnxjit.ExecutionSession(model, cache=False, **options)
        for options in ({}, {"skip_passes": "fuse_epilogues,inline_producers,form_strips"})
    )
    assert len(fused.profile(x)) < len(apart.profile(x))
    np.testing.assert_array_equal(fused.run(x), apart.run(x))
