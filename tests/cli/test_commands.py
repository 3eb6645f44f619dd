"""The onnxjit command."""

import json
import re
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnxjit.cli import COMMANDS, main

from tests.bindings.programs import DIGITS
from tests.operators.support import text_model

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = A + 1


@pytest.fixture(autouse=True)
def files(small_models, tmp_path, monkeypatch):
    """The working folder holds the small models, and A and B in each kind of file."""
    monkeypatch.chdir(tmp_path)
    for model in small_models.iterdir():
        (tmp_path / model.name).symlink_to(model)
    np.save("a.npy", A)
    np.savez("both.npz", b=B, a=A)
    (tmp_path / "b.pb").write_bytes(numpy_helper.from_array(B).SerializeToString())
    for name in ("bad.npy", "bad.npz", "bad.pb"):
        (tmp_path / name).write_text("<html>")
    np.savez_compressed("damaged.npz", x=A)
    with open("damaged.npz", "r+b") as archive:
        archive.seek(55)  # Where the compressed stream starts.
        archive.write(b"\xff" * 8)


@pytest.fixture
def command(capsys):
    def output(line: str) -> str:
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return output


@pytest.mark.parametrize("inputs", ["both.npz", "a.npy b.pb", "b=b.pb --threads 1 a.npy"])
def test_run_reads_each_kind_of_file(command, inputs):
    assert command(f"run arithmetic.onnx {inputs} -o out.npz") == ""
    with np.load("out.npz") as outputs:
        assert_array_equal([outputs["sum"], outputs["product"]], [A + B, A * B])


@pytest.mark.parametrize("inputs", ["nameless.npz", "A.NPY B.PB", "BOTH.NPZ", "b=one.npz a.npy"])
def test_run_reads_files_as_people_save_them(command, inputs):
    np.savez("nameless.npz", A, B)
    np.savez("one.npz", B)
    for name in ("a.npy", "b.pb", "both.npz"):
        shutil.copy(name, name.upper())
    onnx.save(text_model("g (float[2, 3] a, float[2, 3] b) => (y) { y = Sub(a, b) }"), "sub.onnx")
    command(f"run sub.onnx {inputs} -o OUT.NPZ")
    assert_array_equal(np.load("OUT.NPZ")["y"], A - B)


def test_a_nameless_array_is_the_only_input(command):
    np.savez("nameless.npz", A)
    command("run negate.onnx nameless.npz -o out.npz")
    assert_array_equal(np.load("out.npz")["y"], -A)


def test_made_up_inputs_that_do_not_fit_get_a_hint(capsys):
    model = text_model("g (float[n] x) => (y) <float[2] w = {1, 2}> { y = MatMul(x, w) }")
    onnx.save(model, "product.onnx")
    assert main(["run", "product.onnx"]) == 1
    assert "set their sizes with --dim" in capsys.readouterr().err


def test_a_tensor_file_goes_to_the_input_that_it_names(command, tmp_path):
    for name, values in (("bias", [1, 2]), ("elsewhere", [30, 40])):
        tensor = helper.make_tensor(name, TensorProto.FLOAT, [2], values)
        (tmp_path / f"{name}.pb").write_bytes(tensor.SerializeToString())
    assert "[31. 42.]" in command("run biased.onnx bias.pb elsewhere.pb")


def test_run_prints_outputs(command):
    assert command("run arithmetic.onnx both.npz --only sum").startswith(
        "sum: float32[2, 3]\n[[ 1."
    )


def test_run_writes_strict_json(command, tmp_path):
    np.save("odd.npy", np.array([[np.nan, np.inf, 1.5]], np.float32))
    printed = command("run negate.onnx odd.npy --json -o out.json")
    tensor = {"dtype": "float32", "shape": [1, 3], "data": [["NaN", "-Infinity", -1.5]]}
    assert json.loads(printed) == json.loads((tmp_path / "out.json").read_text()) == {"y": tensor}


@pytest.mark.parametrize(
    ("number", "array"),
    [
        (TensorProto.BFLOAT16, np.array([1.5], ml_dtypes.bfloat16)),
        (TensorProto.STRING, np.array(["字", "ab"])),
    ],
)
def test_run_keeps_types_that_numpys_files_lack(command, number, array):
    np.save("x.npy", array)
    command(f"run identity_{number}.onnx x.npy -o out.npz")
    assert_array_equal(np.load("out.npz")["y"].view(array.dtype), array)


def test_run_makes_inputs_from_a_seed(command):
    first, again, other = (command(f"run negate.onnx --dim rows:4 --seed {n}") for n in (1, 1, 2))
    assert first.startswith("y: float32[4, 1]")
    assert first == again != other


@pytest.mark.parametrize(
    ("model", "printed"),
    [
        ("text", r'"string", "shape": \[1\], "data": \["[01]"\]'),
        ("sequence", r'\[\{"dtype": "float32", "shape": \[1\], "data": \[0\.'),
        ("map", r'"x": \{"[01]": 0\.'),
        ("optional", r'"float32", "shape": \[2\], "data": \[0\.'),
        ("lookup", r'"data": \[[12]0\.0\]'),
        ("identity_14", r'"complex64", "shape": \[1\], "data": \[\[0\.'),
        ("identity_22", r'"int4", "shape": \[1\], "data": \[[01]\]'),
    ],
)
def test_run_makes_inputs_of_any_type(command, model, printed):
    assert re.search(printed, command(f"run {model}.onnx --json"))


def test_inspect_describes_the_model(command):
    text = " ".join(command("inspect arithmetic.onnx").split())
    assert "Inputs a float32[rows, 3] b float32[rows, 3] Outputs sum" in text
    assert "Operators Add 1 Mul 1" in text
    described = json.loads(command("inspect arithmetic.onnx --json"))
    assert described["outputs"][1]["shape"] == ["rows", 3]
    assert described["properties"] == {"alphabet": "aß字😀"}


@pytest.mark.parametrize("stage", ["graph", "program", "llvm", "asm"])
def test_inspect_prints_a_stage(command, stage):
    expected = onnxjit.dump("negate.onnx", stage, backend="cpu")
    assert command(f"inspect negate.onnx --{stage} --backend cpu").strip() == expected.strip() != ""


def test_bench_reports_its_runs(command):
    result = json.loads(command(f"bench {DIGITS} --runs 5 --threads 1 --json"))
    assert (result["runs"], result["threads"]) == (5, 1)
    assert list(result["seconds"]) == ["min", "median", "p90", "p99", "max"]
    assert list(result["seconds"].values()) == sorted(result["seconds"].values())
    assert "GFLOP/s" in command(f"bench {DIGITS} --seconds 0.01")


def test_profile_accounts_for_every_step(command, tmp_path):
    result = json.loads(command(f"profile {DIGITS} --json --trace trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(step["calls"] for step in result["steps"]) == len(events)
    assert sum(step["seconds"] for step in result["steps"]) == pytest.approx(result["seconds"])
    assert any(step["flops"] and step["nodes"] for step in result["steps"])


@pytest.mark.parametrize("cores", [1, 3, 64])
def test_profile_bounds_the_scaling_by_each_steps_tasks(command, cores):
    result = json.loads(command(f"profile {DIGITS} --json --threads 2 --cores {cores}"))
    splits = [(step["seconds"], max(step["tasks"], 1)) for step in result["steps"]]
    least = sum(seconds * np.ceil(tasks / cores) / tasks for seconds, tasks in splits)
    assert result["threads"] == 1
    assert result["scaling_limit"] == pytest.approx(result["seconds"] / least)
    idle = sum(step["idle_seconds"] for step in result["steps"])
    assert idle == pytest.approx(least - result["seconds"] / cores, abs=1e-12)


def test_profile_names_the_steps_that_leave_cores_idle(command):
    _, verdict = command(f"profile {DIGITS} --cores 1000").split("On 1000 cores: at most")
    assert "leave cores idle" in verdict and "Conv" in verdict
    assert "idle" not in command(f"profile {DIGITS} --cores 1")


def test_profile_gathers_a_loops_steps(command):
    np.save("trips.npy", np.int64(50))
    _, row, *_ = command("profile spin.onnx trips.npy --top 1").splitlines()
    assert row.split()[3] == "50"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect absent.onnx", "absent.onnx"),
        ("bench unknown.onnx", "Frobnicate"),
        ("run negate.onnx absent.npy", "absent.npy"),
        ("run negate.onnx bad.npy", "cannot read a tensor from 'bad.npy'"),
        ("run negate.onnx bad.npz", "cannot read a tensor from 'bad.npz'"),
        ("run negate.onnx bad.pb", "cannot read a tensor from 'bad.pb'"),
        ("run negate.onnx damaged.npz", "cannot read a tensor from 'damaged.npz'"),
        ("run arithmetic.onnx a=both.npz", "'both.npz' names its own arrays"),
        ("run arithmetic.onnx both.npz b=b.pb", "input 'b' is given twice"),
        ("verify model.so", "verify the ONNX file"),
        ("run negate.onnx picture.png", "not a .npy, .npz or .pb file"),
        ("run negate.onnx a.npy a.npy", "expected 1, but got 2"),
        ("run negate.onnx q=a.npy", "no input 'q'"),
        ("run arithmetic.onnx a.npy", "input 'b' (float32[rows, 3]) is missing"),
        ("run lookup.onnx a.npy", "expected int64, but got float32"),
        ("run sequence.onnx -o out.npz", "write a .json file"),
        ("run negate.onnx --threads many", "many"),
    ],
)
def test_a_failure_is_one_message_and_a_status(capsys, line, message):
    assert main(line.split()) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.startswith("onnxjit: error: ")
    assert message in printed.err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_and_every_option(capsys, name):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    text = capsys.readouterr().out
    assert f"examples:\n  onnxjit {name} " in text
    if name not in ("compile", "cache", "devices"):
        assert [
            option.name for option in onnxjit.option_table() if f"--{option.name}" not in text
        ] == []


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--version", 0),
        ("run absent.onnx", 1),
        ("", 2),
        ("bench m --runs 0", 2),
        ("run negate.onnx -o .npz", 2),
    ],
)
def test_the_process_exits_with_that_status(line, status):
    result = subprocess.run([sys.executable, "-m", "onnxjit", *line.split()], capture_output=True)
    assert result.returncode == status
    assert b"Traceback" not in result.stderr
