"""The micro-kernels that this machine may lack: AMX's, Arm's and IBM Z's."""

import platform
import re

import ml_dtypes
import numpy as np
import onnxjit
import pytest

from tests.operators.support import assert_same, onnx_runtime, random, run, with_weights
from tests.zdlc.machines import Machine
from tests.zdlc.support import build

X86 = ("--mtriple=x86_64-linux-gnu", "--mcpu=sapphirerapids")
ARM = ("--mtriple=aarch64-linux-gnu", "--mcpu=neoverse-n2")
OLD_ARM = ("--mtriple=aarch64-linux-gnu", "--mcpu=cortex-a76")
PLAIN_ARM = ("--mtriple=aarch64-linux-gnu", "--mcpu=cortex-a72")
Z = ("--mtriple=s390x-ibm-loz", "--mcpu=z14")


def floats(depth=320, columns=200):
    """Weights and a maker of rows, which bf16 holds exactly."""

    def exact(*shape):
        return random(*shape).astype(ml_dtypes.bfloat16).astype(np.float32)

    weights = exact(depth, columns)
    graph = f"g (float[n, {depth}] x) => (float[n, {columns}] y) {{ y = MatMul(x, w) }}"
    return with_weights(graph, w=weights), weights, lambda rows: exact(rows, depth)


def integers(depth=320, columns=200):
    weights = random(depth, columns, dtype=np.int8, low=-128, high=128)
    weights[:, 0], weights[:, 1] = -128, 127

    def rows(count):
        x = random(count, depth, dtype=np.uint8, low=0, high=256)
        x[0] = 255
        return x

    graph = f"g (uint8[n, {depth}] x) => (int32[n, {columns}] y) {{ y = MatMulInteger(x, w) }}"
    return with_weights(graph, w=weights), weights, rows


def assert_is_product(actual, x, weights, tolerance):
    true = x.astype(np.float64) @ weights.astype(np.float64)
    np.testing.assert_allclose(actual, true, rtol=0, atol=tolerance * np.abs(true).max())


@pytest.mark.parametrize(("depth", "columns"), [(320, 200), (70, 33), (1001, 330)])
@pytest.mark.parametrize(
    ("make", "kernel", "tolerance"), [(floats, "tdpbf16ps", 3e-6), (integers, "tdpbusd", 0)]
)
@pytest.mark.parametrize("amx", ["portable", "auto"])
def test_amx_plans_are_exact(amx, make, kernel, tolerance, depth, columns):
    model, weights, rows = make(depth, columns)
    options = {"amx": amx, "precision": "bf16"}
    if kernel not in onnxjit.dump(model, "program", **options):
        assert amx == "auto"
        pytest.skip("this CPU has no AMX")
    session = onnxjit.ExecutionSession(model, cache=False, **options)
    for count in (1, 16, 17, 33, 150):
        assert_is_product(session.run([rows(count)])[0], rows(count), weights, tolerance)


def test_a_convolution_on_amx_pads_with_its_zero_point():
    graph = """g (uint8[n, 96, 11, 13] x) => (y) <uint8 zero = {77}> {
        y = ConvInteger<pads = [1, 2, 0, 1], strides = [1, 2]>(x, w, zero)
    }"""
    model = with_weights(graph, w=random(40, 96, 3, 3, dtype=np.int8, low=-128, high=128))
    feed = {"x": random(2, 96, 11, 13, dtype=np.uint8, low=0, high=256)}
    assert "portable_tdpbusd" in onnxjit.dump(model, "program", amx="portable")
    assert_same(run(model, feed, amx="portable"), onnx_runtime(model, feed), 0, 0)


@pytest.mark.parametrize(("make", "instruction"), [(floats, "tdpbf16ps"), (integers, "tdpbusd")])
def test_amx_is_taken_where_a_cpu_has_it(make, instruction):
    flags = " ".join([*X86, "--precision=bf16"])
    listing = onnxjit.dump(make()[0], "asm", flags=flags)
    assert [word for word in (instruction, "ldtilecfg", "tilerelease") if word not in listing] == []
    assert "tmm" not in onnxjit.dump(make()[0], "asm", flags=f"{flags} --amx=off")


def test_f32_never_takes_amx():
    assert "tmm" not in onnxjit.dump(floats()[0], "asm", flags=" ".join(X86))


OTHER_ARCHITECTURES = {
    "sdot": (integers, OLD_ARM, 0),
    "smmla": (integers, ARM, 0),
    "bfmmla": (floats, (*ARM, "--precision=bf16"), 3e-6),
    "smlal": (integers, PLAIN_ARM, 0),
    "vmaeh": (integers, Z, 0),
}


def inner_loops(listing, instruction):
    """The basic blocks that hold `instruction` and branch back to their own start."""
    blocks = re.findall(r"^(\.LBB\w+):(.*?)(?=^\.LBB|\Z)", listing, re.MULTILINE | re.DOTALL)
    loops = (re.match(rf"(.*){re.escape(label)}\b", text, re.DOTALL) for label, text in blocks)
    return [loop[1] for loop in loops if loop and instruction in loop[1]]


@pytest.mark.parametrize("instruction", OTHER_ARCHITECTURES)
def test_inner_loops_do_not_spill(instruction):
    make, flags, _ = OTHER_ARCHITECTURES[instruction]
    loops = inner_loops(onnxjit.dump(make()[0], "asm", flags=" ".join(flags)), instruction)
    assert max(loop.count(instruction) for loop in loops) >= 12
    assert [loop for loop in loops if re.search(r"\[sp|\(%r15\)", loop)] == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="crosses from x86")
@pytest.mark.unsanitized
@pytest.mark.parametrize("instruction", OTHER_ARCHITECTURES)
def test_they_are_exact_under_emulation(instruction, tmp_path):
    make, flags, tolerance = OTHER_ARCHITECTURES[instruction]
    model, weights, rows = make(depth=333, columns=203)
    assert f"micro-kernel {instruction} " in onnxjit.dump(model, "program", flags=" ".join(flags))
    library = build(model, tmp_path, *flags)
    machine = Machine("s390x" if flags == Z else "aarch64", "max")
    for count in (1, 2, 7, 30):
        (y,) = machine.run(library, [rows(count)], tmp_path)
        assert_is_product(y, rows(count), weights, tolerance)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="crosses from x86")
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("instruction", "flags", "architecture"), [("smlal", OLD_ARM, "aarch64"), ("vmaeh", Z, "s390x")]
)
def test_int16_is_taken_there_for_few_rows(instruction, flags, architecture, tmp_path):
    """They multiply no faster than f32 does, but half as many bytes are fetched."""
    model, weights, rows = floats(depth=1001, columns=1030)
    flags = (*flags, "--precision=int16", "--dim=n:2")
    assert f"micro-kernel {instruction} " in onnxjit.dump(model, "program", flags=" ".join(flags))
    (y,) = Machine(architecture, "max").run(build(model, tmp_path, *flags), [rows(2)], tmp_path)
    assert_is_product(y, rows(2), weights, 3e-4)
