"""Whole models on an OpenCL device: their answers, kernels and copies."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import onnxjit
import pytest

from bench.zoo.built import built
from bench.zoo.cases import CASES
from tests.backends.spying import spied_on
from tests.backends.support import where_it_ran

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def check(name, **options):
    """Returns where each node ran."""
    case = CASES[name]
    feed = case.inputs(1)
    expected = onnxjit.ExecutionSession(case.model_file(), "cpu", cache=False).run(feed)
    with onnxjit.ExecutionSession(case.model_file(), "opencl", cache=False, **options) as session:
        assert case.tolerance.mismatch(session.run(feed), expected) is None
        return where_it_ran(session.profile(feed))


@pytest.mark.parametrize("name", ["resnet50", "minilm_16", "minilm_8x64"])
def test_every_product_runs_on_the_device(name):
    places = check(name)
    products = [node for node in places if node.startswith(("Conv ", "MatMul ", "Gemm "))]
    assert len(products) >= 48 and all(places[node] == {"opencl"} for node in products)


@pytest.mark.parametrize("name", ["resnet50", "minilm_16"])
def test_an_edited_file_splits_a_model_across_all_three_back_ends(name, tmp_path):
    path = tmp_path / "placement.json"
    onnxjit.dump(
        CASES[name].model_file(), "placement", backend="opencl", save_device_placement_file=path
    )
    content = json.loads(path.read_text())
    for position, rule in enumerate(content["device_placement"]):
        rule["device"] = {3: "cpu", 7: "interpreter"}.get(position // 4 % 10, rule["device"])
    path.write_text(json.dumps(content))

    places = check(name, load_device_placement_file=path)
    assert set().union(*places.values()) == {"cpu", "interpreter", "opencl"}


@pytest.mark.parametrize(("name", "most"), [("resnet50", 60), ("bert_base", 100)])
def test_kernels_are_few_and_products_fill_a_device(name, most):
    case = CASES[name]
    session = onnxjit.ExecutionSession(case.model_file(), "opencl", cache=False)
    expected = onnxjit.ExecutionSession(case.model_file(), "cpu", cache=False).run(case.inputs())
    assert case.tolerance.mismatch(session.run(case.inputs()), expected) is None
    kernels = [x for x in session.profile(case.inputs()) if x.name.startswith("opencl:")]
    print(len(kernels), min(step.tasks for step in kernels if step.flops))
    assert len(kernels) <= most and min(step.tasks for step in kernels if step.flops) >= 128


def test_a_decoders_step_stays_on_the_device(tmp_path):
    script = """
from tests.generation.decoders import Oracle
generator = onnxjit.Generator(sys.argv[1], backend="opencl", cache=False)
print(spy.allocated)
prompt = list(range(100, 140))
stream = generator.generate(prompt, max_tokens=9, stop_tokens=[], speculate=False)
tokens = [next(stream) for _ in range(7)]
spy.copies = spy.waits = 0
tokens.append(next(stream))
print(spy.copies, spy.waits)
Oracle(f"{sys.argv[1]}/model.onnx").assert_greedy(prompt, tokens, 5e-2)
"""
    output, log = spied_on(script, tmp_path, built(SMOL, "int4"))
    weights, copies, waits = map(int, output.split())
    print(output)
    assert 60e6 < weights < 150e6 and 0 < copies <= 6 and waits == 1 and "falls back" not in log


def spills_of(source: Path, architecture: str) -> list[int]:
    """For each kernel, the bytes that NVIDIA's assembler spills."""
    ptx = source.with_suffix(".ptx")
    cuda = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvcc")
    front_end = ["-finclude-default-header", "-target-feature", "+ptx70"]
    for library in ("/usr/lib/clc/nvptx64--nvidiacl.bc", cuda / "nvvm/libdevice/libdevice.10.bc"):
        front_end += ["-mlink-builtin-bitcode", library]
    if not ptx.exists():
        subprocess.run(
            [
                *(os.environ["CC"], "-x", "cl", "-cl-std=CL1.2", "-O3", "-S", "-w", "-nogpulib"),
                *("-target", "nvptx64--nvidiacl", "-march=sm_80", source, "-o", ptx),
                *(word for flag in front_end for word in ("-Xclang", flag)),
            ],
            check=True,
        )
    command = [cuda / "bin/ptxas", "-v", f"-arch={architecture}", ptx, "-o", os.devnull]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return [int(size) for size in re.findall(r"(\d+) bytes spill stores", report)]


@pytest.mark.parametrize("precision", ["f32", "tf32", "f16"])
@pytest.mark.parametrize("name", ["resnet50", "bert_base", "smollm2"])
def test_kernels_assemble_for_nvidia_without_spills(name, precision, tmp_path):
    model = built(SMOL, "int4") / "model.onnx" if name == "smollm2" else CASES[name].model_file()
    script = 'print(onnxjit.dump(sys.argv[1], "opencl", backend="opencl", precision=sys.argv[2]))'
    source, probe = tmp_path / "model.cl", tmp_path / "check.cl"
    variables = {"SPY_NVIDIA": "1", "SPY_CHECK_FILE": str(probe)}
    source.write_text(spied_on(script, tmp_path, model, precision, **variables)[0])
    for architecture in ("sm_80", "sm_90"):
        assert set(spills_of(source, architecture)) == set(spills_of(probe, architecture)) == {0}
    assert "mma.sync" in source.with_suffix(".ptx").read_text()
