"""The JIT and the cache on aarch64 and s390x. `./dev test-cross` makes their packages first.

ONNXJIT_TEST_SHARE=1 runs the whole of ONNX's suite rather than a tenth.
"""

import os
import zlib
from pathlib import Path

import numpy as np
import onnx
import onnxjit
import pytest
from huggingface_hub import hf_hub_download
from onnx import helper

from bench.zoo import minilm
from tests.bindings.programs import DIGITS, SAMPLES, output_of
from tests.conformance import cases
from tests.engine.random_graphs.compare import assert_right
from tests.engine.random_graphs.layers import LAYERS, generate_layer
from tests.engine.random_graphs.reference import evaluate
from tests.operators.support import assert_same, in_form, onnx_runtime, random, with_weights
from tests.platforms.emulation import Guest, Machine
from tests.platforms.packages import (
    DIST,
    JAR,
    LARGEST_WHEEL,
    NAME,
    assert_same_digit,
    unpack_archive,
    wheel,
)
from tests.zdlc.models import MODELS

USUAL = {"aarch64": Machine("aarch64", "neoverse-n1"), "s390x": Machine("s390x", "max")}
OTHERS = {
    "a53-16k-pages": Machine("aarch64", "cortex-a53", 16 << 10),
    "sve-64k-pages": Machine("aarch64", "max,sve256=on,pauth=off", 64 << 10),
    "z13": Machine("s390x", "max,vxeh=off,vxeh2=off"),
    "z-without-vectors": Machine("s390x", "max,vx=off,vxeh=off,vxeh2=off"),
}
ONE_IN = int(os.environ.get("ONNXJIT_TEST_SHARE", 10))
FORMS = ("inputs", "symbolic", "weights")


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in USUAL],
)
def machine(request) -> Machine:
    return USUAL[request.param]


@pytest.fixture(scope="module")
def guest(machine):
    guest = Guest(machine)
    yield guest
    assert not guest.close()


def run_once(machine: Machine, *arguments, **options):
    guest = Guest(machine)
    try:
        return guest.run(*arguments, **options)
    finally:
        guest.close()


@pytest.mark.parametrize("name", [x for x in cases.names() if zlib.crc32(x.encode()) % ONE_IN == 0])
def test_onnx_suite(name, guest):
    case = cases.load(name)
    form = FORMS[zlib.crc32(f"form of {name}".encode()) % len(FORMS)]
    for inputs, outputs in case.data_sets:
        feed = dict(zip((port.name for port in case.model.graph.input), inputs, strict=False))
        (results,) = guest.run(*in_form(case.model, feed, form), cache=False)["outputs"]
        case.assert_outputs(results, outputs)


@pytest.mark.parametrize("kind", LAYERS)
def test_layers_match_float64(kind, guest):
    layer = generate_layer(LAYERS[kind], seed=0)
    model, feeds = layer.model(), layer.runs()
    for feed, results in zip(feeds, guest.run(model, *feeds)["outputs"], strict=True):
        assert_right(layer, results, evaluate(model, feed), kind)


def test_minilm_compiles_and_then_hits_the_cache(machine, tmp_path):
    model = Path(hf_hub_download(minilm.REPOSITORY, "onnx/model.onnx"))
    feed = minilm.sentences(np.random.default_rng(0), length=12, batch=2)
    cold, warm = (run_once(machine, model, feed, cache_dir=str(tmp_path)) for _ in range(2))
    assert (cold["cache_hit"], warm["cache_hit"]) == (False, True)
    assert cold["kernels_compiled"] > 0 == warm["kernels_compiled"]
    (expected,) = onnx_runtime(onnx.load(model), feed)
    assert_same(cold["outputs"], [[expected]], 0, 1e-4 * abs(expected).max())
    assert_same(warm["outputs"], cold["outputs"], 0, 0)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("other", OTHERS)
def test_other_cpus_and_page_sizes(other, name, tmp_path):
    model, runs = MODELS[name]()
    feeds = [dict(zip((port.name for port in model.graph.input), x, strict=True)) for x in runs]
    expected = [onnx_runtime(model, feed) for feed in feeds]
    guest = Guest(OTHERS[other])
    for is_cached in (False, True):
        reply = guest.run(model, *feeds, cache_dir=str(tmp_path))
        assert reply["cache_hit"] == is_cached
        assert_same(reply["outputs"], expected, 1e-4, 1e-5)
    assert not guest.close()


@pytest.mark.parametrize("machine", [OTHERS["a53-16k-pages"], OTHERS["sve-64k-pages"]])
def test_large_weights_are_mapped_with_large_pages(machine, tmp_path):
    size = output_of(*machine.python("-c", "import mmap; print(mmap.PAGESIZE)"))
    assert int(size) == machine.page_size
    x, w = random(1, 1000), random(1000, 3001)
    graph = "g (float[1, 1000] x) => (float[1, 3001] y) { y = MatMul(x, w) }"
    onnx.save(with_weights(graph, w=w), path := tmp_path / "model.onnx")
    for is_cached in (False, True):
        reply = run_once(machine, path, {"x": x}, cache_dir=str(tmp_path / "cache"))
        assert reply["cache_hit"] == is_cached
        assert_same(reply["outputs"], [[x @ w]], 0, 1e-3)


@pytest.mark.parametrize(
    ("machine", "has_dot_product"), [(USUAL["aarch64"], True), (OTHERS["a53-16k-pages"], False)]
)
def test_the_hosts_dot_product_is_found(machine, has_dot_product, tmp_path):
    model, _ = MODELS["int8"]()
    plans = run_once(machine, model, cache_dir=str(tmp_path))["plans"]
    assert ("micro-kernel sdot" in plans) == has_dot_product


@pytest.mark.parametrize("storage", ["typed", "raw", "file", "external"])
@pytest.mark.parametrize("count", [5, 40_001])
def test_weights_of_each_width(storage, count, guest, tmp_path):
    types = ("int8", "int16", "float16", "uint32", "float32", "int64", "float64")
    weights = {f"w{i}": random(count, dtype=x, low=0, high=120) for i, x in enumerate(types)}
    picks = " ".join(f"y{name} = Gather({name}, at)" for name in weights)
    model = with_weights(
        f"g (int64[3] at) => ({', '.join(f'y{name}' for name in weights)}) {{ {picks} }}", **weights
    )
    for tensor in model.graph.initializer if storage == "typed" else ():
        values = weights[tensor.name]
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, [count], values))
    if storage in ("file", "external"):
        apart = storage == "external"
        onnx.save(model, tmp_path / "model.onnx", save_as_external_data=apart, size_threshold=0)
        model = tmp_path / "model.onnx"
    at = np.array([0, count // 2, count - 1])
    expected = [values[at] for values in weights.values()]
    assert_same(guest.run(model, {"at": at}, cache=False)["outputs"], [expected], 0, 0)


def test_architectures_share_a_cache_folder(guest, tmp_path):
    feed = {"pixels": random(1, 1, 8, 8)}
    for is_cached in (False, True):
        with onnxjit.ExecutionSession(DIGITS, cache_dir=tmp_path) as session:
            reply = guest.run(DIGITS, feed, cache_dir=str(tmp_path))
            assert reply["cache_hit"] == session.stats.cache_hit == is_cached
            assert_same(reply["outputs"], [session.run(feed)], 1e-4, 1e-6)
    entries = [item for item in onnxjit.cache.items(tmp_path) if item.kind == "entry"]
    assert [entry.model for entry in entries] == [DIGITS.name] * 2


def test_python_sample(machine, expected):
    assert wheel(f"*_{machine.architecture}").stat().st_size <= LARGEST_WHEEL
    output = output_of(*machine.python(SAMPLES / "python" / "read_digit.py", DIGITS))
    assert_same_digit(output, expected)


def test_java_sample(machine, expected, tmp_path):
    output_of("javac", "-cp", JAR, "-d", tmp_path, SAMPLES / "java/src/main/java/ReadDigit.java")
    options = ("-cp", f"{JAR}:{tmp_path}", f"-Donnxjit.native.dir={tmp_path}")
    assert_same_digit(output_of(*machine.java(*options, "ReadDigit", DIGITS)), expected)


def test_c_sample(machine, expected, tmp_path):
    prefix = unpack_archive(machine.architecture, tmp_path)
    flags = (f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxjit")
    output_of(*machine.compiler(), SAMPLES / "c/read_digit.c", *flags, "-o", tmp_path / "sample")
    assert_same_digit(output_of(*machine.command(tmp_path / "sample", DIGITS)), expected)


def test_the_jars_hold_every_architecture():
    folders = {
        JAR: ("Linux/x86_64/", "Linux/aarch64/", "Linux/s390x/"),
        DIST / f"{NAME.replace('-', '-onnxruntime-')}.jar": ("linux-x64/", "linux-aarch64/"),
    }
    for jar, expected in folders.items():
        listing = output_of("jar", "--list", "--file", jar)
        assert all(folder in listing for folder in expected)
