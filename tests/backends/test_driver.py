"""What the OpenCL back end asks of a driver, and how it copes with one that misbehaves."""

import ctypes.util
import re
import subprocess

import pytest

from tests.backends.spying import spied_on
from tests.backends.support import in_new_process

pytestmark = [pytest.mark.xdist_group("opencl"), pytest.mark.unsanitized]

ENCODER = """
from tests.backends.support import encoder
from tests.operators.support import assert_same, onnx_runtime
feed = {"ids": np.arange(34).reshape(2, 17)}

def load():
    return onnxjit.ExecutionSession(encoder(), "opencl", cache=False)

def check(session, **options):
    assert_same(session.run(feed, **options), onnx_runtime(encoder(), feed), 1e-4, 1e-5)
    return session.backend
"""


def test_a_run_waits_once_even_with_a_deadline(tmp_path):
    script = """
session = load()
for options in ({}, {"timeout": 100}):
    for _ in range(5):
        spy.copies = spy.waits = 0
        check(session, **options)
    print(spy.copies, spy.waits)
"""
    # The input, the output, and the word for faults.
    assert spied_on(ENCODER + script, tmp_path)[0].splitlines() == ["3 1", "3 1"]


@pytest.mark.parametrize("failure", [1, 2, 3], ids=["status", "callback", "event"])
def test_a_lost_context_is_dropped(failure, tmp_path):
    script = """
first, second = load(), load()
print(check(first), check(second))
spy.failure = int(sys.argv[1])
print(check(first))
spy.failure = 0
print(check(second), check(load()), spy.contexts)
del first, second
print(spy.releases)
"""
    output, log = spied_on(ENCODER + script, tmp_path, failure)
    assert output.splitlines() == ["opencl opencl", "cpu", "cpu opencl 2", "1"]
    assert log.count("falls back to the CPU") == 2


@pytest.mark.parametrize(("outcome", "reason"), [("?", "could not build"), ("0", "differ")])
def test_tensor_cores_that_fail_their_check_are_not_used(outcome, reason, tmp_path):
    script = """
for session in (load(), load()):
    print(check(session), *{step.plan.count("mma") for step in session.profile(feed)})
"""
    output, log = spied_on(ENCODER + script, tmp_path, SPY_NVIDIA=outcome)
    assert output.splitlines() == ["opencl 0"] * 2
    assert log.count("onnxjit warning") == 1 and re.search(f"tensor cores.*{reason}", log)


def test_those_that_pass_it_are_used_at_each_precision(tmp_path):
    script = """
import re
for flags in ("", "--precision=tf32", "--precision=f16", "--tensor-cores=off"):
    program, source = (
        onnxjit.dump(encoder(), stage, backend="opencl", flags=flags)
        for stage in ("program", "opencl")
    )
    print(*set(re.findall(r"GEMM, micro-kernel (\\w+)", program)), "mma.sync" in source)
"""
    output, log = spied_on(ENCODER + script, tmp_path, SPY_NVIDIA="1")
    assert output.splitlines() == ["mma_3xtf32 True", "mma_tf32 True", "mma_f16 True", "fma False"]
    assert "warning" not in log


@pytest.mark.parametrize("setting", ["no ICD file", "no loader", "an ICD file"])
def test_nvidias_library_is_found(setting, tmp_path):
    """PoCL stands in for it."""
    link = ["cc", "-shared", "-Wl,--no-as-needed", f"-l:{ctypes.util.find_library('pocl')}"]
    subprocess.run([*link, "-o", tmp_path / "libnvidia-opencl.so.1"], check=True)
    if setting == "no loader":
        (tmp_path / "libOpenCL.so.1").write_text("not a library")
    variables = {"OCL_ICD_VENDORS": str(tmp_path)} if setting == "no ICD file" else {}
    script = "print(check(load()), len(onnxjit.system_metadata().devices))"
    script = f"import numpy as np\n{ENCODER}{script}"
    assert in_new_process(script, LD_LIBRARY_PATH=str(tmp_path), **variables)[0] == "opencl 2"
