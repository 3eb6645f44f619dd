"""Each step has a plan, which `profile` and the program's text show, and which the code follows."""

import json
import platform

import numpy as np
import onnx
import onnxjit
import pytest
from onnxjit.cli import main

from tests.operators.support import assert_same, onnx_runtime, random, text_model, with_weights

X86 = "--mtriple=x86_64-linux-gnu --mcpu="
ARM = "--mtriple=aarch64-linux-gnu --mcpu="


def learnt(*shape):
    return np.random.default_rng(0).normal(0, 0.05, shape).astype(np.float32)


def convolution(size=3, group=1):
    graph = f"""g (float[1, 64, 56, 56] x) => (float[1, 64, h, w] y) {{
        y = Conv<group = {group}>(x, weight)
    }}"""
    return with_weights(graph, weight=learnt(64, 64 // group, size, size))


def product():
    return with_weights("g (float[n, 96] x) => (y) { y = MatMul(x, w) }", w=learnt(96, 128))


def integer_product():
    graph = "g (uint8[n, 96] x) => (int32[n, 128] y) { y = MatMulInteger(x, w) }"
    return with_weights(graph, w=random(96, 128, dtype=np.int8, low=-128, high=127))


def low_bit_product():
    graph = """g (float[n, 64] x) => (float[n, 128] y) {
        y = com.microsoft.MatMulNBits<K = 64, N = 128, bits = 4, block_size = 32>(x, codes, scales)
    }"""
    codes = random(128, 2, 16, dtype=np.uint8, low=0, high=255)
    return with_weights(graph, codes=codes, scales=learnt(256))


def plans_of(session, feed):
    return " / ".join(step.plan for step in session.profile(feed))


@pytest.mark.parametrize(
    ("model", "flags", "words"),
    [
        (product(), X86 + "x86-64-v4", ["GEMM", "micro-kernel fma", "tile 6x64", "blocking"]),
        (product(), X86 + "x86-64-v3", ["tile 6x16"]),
        (product(), X86 + "x86-64", ["micro-kernel mul_add"]),
        (convolution(), X86 + "x86-64-v4", ["Winograd F(4x4, 3x3)"]),
        (convolution(), "--no-winograd", ["direct convolution", "tasks"]),
        (convolution(group=64), "", ["direct window"]),
        (product(), X86 + "znver4 --precision=bf16", ["vdpbf16ps (bfloat16 x bfloat16"]),
        (product(), X86 + "cooperlake --precision=bf16", ["micro-kernel fma"]),
    ],
)
def test_the_program_shows_the_plan(model, flags, words):
    text = onnxjit.dump(model, "program", flags=flags)
    assert [word for word in words if word not in text] == [], text


@pytest.mark.parametrize(
    ("flags", "instruction"),
    [
        (X86 + "cascadelake", "vpdpbusd"),
        (X86 + "alderlake", "vpdpbusd"),
        (X86 + "x86-64-v3", "pmaddwd"),
        (ARM + "neoverse-n1", "sdot"),
    ],
)
def test_the_code_holds_the_micro_kernel_that_the_plan_names(flags, instruction):
    assert f"micro-kernel {instruction} " in onnxjit.dump(integer_product(), "program", flags=flags)
    assert instruction in onnxjit.dump(integer_product(), "asm", flags=flags)


def test_low_bit_weights_take_gemv_or_gemm_by_the_rows_of_the_run():
    session = onnxjit.ExecutionSession(low_bit_product())
    for rows, taken, other in ((1, "GEMV", "GEMM"), (70, "GEMM", "GEMV"), (2, "GEMV", "GEMM")):
        feed = {"x": random(rows, 64)}
        assert taken in plans_of(session, feed) and other not in plans_of(session, feed)
        assert_same(session.run(feed), onnx_runtime(low_bit_product(), feed), 1e-4, 1e-4)


def test_attention_takes_gemv_for_one_query():
    model = text_model(
        """g (float[1, 4, n, 64] q, float[1, 4, m, 64] k, float[1, 4, m, 64] v) => (y) {
            y = Attention(q, k, v)
        }""",
        opset=23,
    )
    session = onnxjit.ExecutionSession(model)
    for queries, taken, other in ((1, "GEMV", "GEMM"), (50, "GEMM", "GEMV")):
        feed = {"q": random(1, 4, queries, 64), "k": random(1, 4, 70, 64)}
        feed["v"] = feed["k"] + 1
        assert taken in plans_of(session, feed) and other not in plans_of(session, feed)
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-4, 1e-5)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
def test_the_command_shows_plans_and_tasks(tmp_path, capsys):
    onnx.save(product(), path := tmp_path / "product.onnx")
    profile = ["profile", str(path), "--mcpu=x86-64", "--runs=1"]
    tasks = []
    for rows in (1, 5000):
        assert main([*profile, f"--shape=x:{rows}x96", "--json"]) == 0
        (step,) = json.loads(capsys.readouterr().out)["steps"]
        tasks.append(step["tasks"])
    assert 0 < tasks[0] < tasks[1]
    assert main([*profile, "--shape=x:5000x96"]) == 0
    assert step["plan"].startswith("GEMM") and step["plan"] in capsys.readouterr().out
