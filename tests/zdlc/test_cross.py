"""Libraries for other CPUs, under qemu. `./dev test-cross` also runs the slow ones."""

import errno
import platform
import re
import zipfile

import pytest
from onnxjit.cli import zdlc

from tests.bindings.programs import DIGITS, exported_symbols, output_of
from tests.engine.random_graphs.compare import assert_right
from tests.engine.random_graphs.generate import generate
from tests.engine.random_graphs.layers import LAYERS, generate_layer
from tests.engine.random_graphs.reference import evaluate
from tests.operators.support import assert_same, onnx_runtime, run
from tests.zdlc.machines import Failure, Machine
from tests.zdlc.models import MODELS
from tests.zdlc.support import NEGATE, build

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="crosses from x86")

S390X = "--mtriple=s390x-ibm-loz"
Z15 = Machine("s390x", "max")
WITHOUT_VECTORS = Machine("s390x", "max,vx=off,vxeh=off,vxeh2=off")
SSE2 = Machine("x86_64", "qemu64")

TARGETS = {
    "z13": ((S390X, "--mcpu=z13"), Machine("s390x", "max,vxeh=off,vxeh2=off")),
    "z14": ((S390X, "--mcpu=z14"), Z15),
    "z16": ((S390X, "--mcpu=z16"), Z15),
    "any-z": ((S390X,), WITHOUT_VECTORS),
    "neon": (("--mtriple=aarch64-linux-gnu",), Machine("aarch64", "cortex-a53")),
    "sdot": (("--mtriple=aarch64-linux-gnu", "--mcpu=cortex-a76"), Machine("aarch64", "max")),
    "any-x86": ((), SSE2),
}
QUICK = {("digits", "z14"), ("digits", "neon"), ("int8", "sdot"), ("int8", "any-x86")}


@pytest.fixture(scope="session")
def runners(tmp_path_factory):
    return tmp_path_factory.mktemp("runners")


@pytest.mark.parametrize(
    ("name", "target"),
    [
        pytest.param(name, target, marks=[] if (name, target) in QUICK else [pytest.mark.full])
        for name in MODELS
        for target in TARGETS
    ],
)
@pytest.mark.unsanitized
def test_models_match_the_host(name, target, runners, tmp_path):
    (flags, machine), (model, runs) = TARGETS[target], MODELS[name]()
    library = build(model, tmp_path, "-O3", *flags)
    for inputs in runs:
        feed = {port.name: x for port, x in zip(model.graph.input, inputs, strict=True)}
        results = machine.run(library, inputs, runners)
        for answers in (run(model, feed), onnx_runtime(model, feed)):
            for actual, expected in zip(results, answers, strict=True):
                assert_same(actual, expected, 1e-4, 1e-5, name)


@pytest.mark.full
@pytest.mark.parametrize("target", ["z14", "neon", "any-x86"])
@pytest.mark.parametrize("kind", [*LAYERS, "graph"])
def test_random_graphs_match_float64(kind, target, runners, tmp_path, capsys):
    flags, machine = TARGETS[target]
    compiled = 0
    for seed in range(40 if kind == "graph" else 3):
        g = generate(seed) if kind == "graph" else generate_layer(LAYERS[kind], seed)
        model, runs = g.model(), g.runs()
        try:
            library = build(model, tmp_path, *flags)
        except AssertionError:
            assert "--assume" in capsys.readouterr().err
            continue
        compiled += 1
        for feed in runs:
            results = machine.run(library, [feed[x.name] for x in model.graph.input], runners)
            assert_right(g, results, evaluate(model, feed), f"seed {seed}")
    assert compiled > 0


@pytest.mark.parametrize(
    ("flag", "machine", "feature"),
    [("--mcpu=x86-64-v3", SSE2, "avx2"), ("--march=z14", WITHOUT_VECTORS, "vector")],
)
@pytest.mark.unsanitized
def test_a_cpu_that_lacks_a_feature_is_refused(flag, machine, feature, runners, tmp_path):
    with pytest.raises(Failure, match=f"lacks: .*{feature}") as failure:
        machine.run(build(NEGATE, tmp_path, flag), [], runners)
    assert failure.value.args[0] == errno.EPERM


@pytest.mark.parametrize(
    ("flags", "architecture", "instruction"),
    [
        ((S390X, "-march=z17"), "s390x", r"vfmasb\s+%v"),
        (("--mtriple=aarch64-linux-gnu",), "aarch64", r"fmla\s+v\d+\.4s"),
        ((), "x86_64", r"vfmadd\d+ps\s.*%ymm"),
    ],
)
def test_products_use_vector_fmas(flags, architecture, instruction, tmp_path):
    assert zdlc.main(["--EmitObj", *flags, "-o", str(tmp_path / "model"), str(DIGITS)]) == 0
    listing = output_of(f"{architecture}-linux-gnu-objdump", "-d", tmp_path / "model.o")
    assert len(re.findall(instruction, listing)) >= 8


def test_a_jar_for_s390x(tmp_path):
    jar = build(NEGATE, tmp_path, "--EmitJNI", S390X, "--mcpu=z16").with_suffix(".jar")
    with zipfile.ZipFile(jar) as archive:
        assert "com/ibm/onnxmlir/OMModel.class" in archive.namelist()
        library = archive.extract("libmodel.so", tmp_path)
    assert re.search(r"big endian.*IBM S/390", output_of("readelf", "-h", library), re.DOTALL)
    methods = ("main_1graph", "query_1entry_1points", "input_1signature", "output_1signature")
    expected = {f"Java_com_ibm_onnxmlir_OMModel_{method}_1jni" for method in methods}
    assert expected <= exported_symbols(library)
