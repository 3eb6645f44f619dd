"""The OpenCL back end, on whichever device this machine has: in CI, PoCL."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxjit
import pytest

from tests.backends.support import (
    NEGATE,
    cnn,
    encoder,
    images,
    in_new_process,
    placed,
    where_it_ran,
    write_rules,
)
from tests.engine.random_graphs.compare import assert_agrees
from tests.engine.random_graphs.generate import generate
from tests.engine.random_graphs.layers import LAYERS, generate_layer
from tests.operators.support import assert_same, onnx_runtime, random, run, text_model

# PoCL keeps what it has compiled, which saves time where tests share their kernels.
pytestmark = pytest.mark.xdist_group("opencl")


def on_device(model, **options):
    session = onnxjit.ExecutionSession(model, backend="opencl", cache=False, **options)
    assert session.backend == "opencl", "the device failed"
    return session


def assert_matches_onnx_runtime(session, model, feeds):
    compiled = session.stats.kernels_compiled
    for feed in feeds:
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-4, 1e-5)
    assert (session.stats.kernels_compiled, session.backend) == (compiled, "opencl")


def assert_all_on_device(steps):
    assert set().union(*where_it_ran(steps).values()) == {"opencl"}
    assert [step.name for step in steps if ":" not in step.name] == ["upload", "download"]


def test_a_cnn_stays_on_the_device_at_every_size_and_from_any_thread():
    model, feeds = cnn(), [images(1, 7), images(70, 5), images(3, 40)]
    with on_device(model) as session, ThreadPoolExecutor(3) as threads:
        assert_matches_onnx_runtime(session, model, feeds)
        assert_all_on_device(session.profile(images()))
        assert session.run(images(0))[0].shape == (0, 10)
        alone = [session.run(feed) for feed in feeds]
        assert_same(list(threads.map(session.run, feeds * 4)), alone * 4, 0, 0)


def test_an_encoder_stays_on_the_device_and_checks_its_indices():
    model, generator = encoder(), np.random.default_rng(0)
    feeds = [{"ids": generator.integers(0, 50, shape)} for shape in [(1, 1), (3, 17), (2, 130)]]
    with on_device(model) as session:
        with pytest.raises(onnxjit.RunError, match=r"Gather 'e'.*out of range"):
            session.run(np.array([[3, 50]]))
        assert_matches_onnx_runtime(session, model, feeds)
        assert_all_on_device(session.profile(feeds[1]))


def test_products_take_their_epilogues_and_no_name_reaches_the_source():
    source = onnxjit.dump(cnn(), "opencl", backend="opencl")
    assert "_conv(" in source
    assert "stem" not in source and "block" not in source
    program = onnxjit.dump(cnn(), "program", backend="opencl").splitlines()
    assert any("Conv 'stem'" in line and "Relu 'stem_relu'" in line for line in program)


def test_an_edited_file_splits_a_model_across_all_three_back_ends(tmp_path):
    model, path = cnn(), tmp_path / "placement.json"
    placed(model, backend="opencl", save_device_placement_file=path)
    lines = path.read_text().splitlines()
    for name, device in {"pool": "interpreter", "skip": "cpu", "softmax": "cpu"}.items():
        lines = [line.replace("opencl", device) if f'"{name}"' in line else line for line in lines]
    path.write_text("\n".join(lines))

    with on_device(model, load_device_placement_file=path) as session:
        assert_matches_onnx_runtime(session, model, [images(), images(5, 8)])
        places = where_it_ran(session.profile(images()))
    assert places["MaxPool 'pool'"] == {"interpreter"}
    assert places["Add 'skip'"] == places["Softmax 'softmax'"] == {"cpu"}
    assert places["Conv 'stem'"] == places["Conv 'block.0'"] == places["Gemm 'head'"] == {"opencl"}


def seeds(quick, full):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.full) for n in range(quick, full))]


@pytest.fixture
def no_fall_back(caplog):
    yield
    assert not [
        record.message for record in caplog.get_records("call") if "failed" in record.message
    ]


@pytest.mark.usefixtures("no_fall_back")
@pytest.mark.parametrize("seed", seeds(6, 300))
def test_random_graphs(seed):
    assert_agrees(generate(seed), "--backend=opencl", is_thorough=False)


@pytest.mark.usefixtures("no_fall_back")
@pytest.mark.parametrize("seed", seeds(1, 20))
@pytest.mark.parametrize("layer", LAYERS)
def test_random_layers(layer, seed):
    assert_agrees(generate_layer(LAYERS[layer], seed), "--backend=opencl", is_thorough=False)


@pytest.mark.usefixtures("no_fall_back")
@pytest.mark.parametrize(
    ("devices", "seed"),
    [
        pytest.param(devices, seed, marks=() if seed < quick else pytest.mark.full)
        for devices, quick in (("cpu interpreter", 30), ("cpu interpreter opencl", 4))
        for seed in range(200)
    ],
)
def test_random_graphs_placed_at_random(devices, seed, tmp_path):
    g, generator = generate(1000 + seed), np.random.default_rng(seed)
    rules = [(generator.choice(devices.split()), ".*", name) for name in placed(g.model())]
    path = write_rules(tmp_path / "rules.json", *rules)
    assert_agrees(g, f"--load-device-placement-file={path}", is_thorough=False)


def test_operations_agree_with_the_interpreter_at_the_edges_of_their_types():
    model = text_model(
        """g (float[n] x, int8[n] a, int8[n] b, uint64[n] u)
            => (int32[n] i, int64[n] l, uint64[n] w, uint8[n] c, float16[n] h, bfloat16[n] f,
                float[n] m, int8[n] q, int8[n] r, int8[n] p, uint64[n] s) {
            i = Cast <to = 6> (x)
            l = Cast <to = 7> (x)
            w = Cast <to = 13> (x)
            c = Cast <to = 2> (x)
            h = Cast <to = 10> (x)
            f = Cast <to = 16> (x)
            z = Round(x)
            m = Max(z, x)
            q = Div(a, b)
            r = Mod(a, b)
            p = Mul(a, b)
            s = BitShift <direction = "LEFT"> (u, u)
        }"""
    )
    x = [np.nan, np.inf, -np.inf, 2.5, -3.5, 3e9, -3e9, 1e19, 2e19, 65520, 1 + 2**-8, 6e-8]
    feed = {
        "x": np.array(x, np.float32),
        "a": np.array([-128, 127, -7, 7] * 3, np.int8),
        "b": np.array([-1, 2, -128] * 4, np.int8),
        "u": np.array([0, 1, 63, 64, 65, 2**64 - 1] * 2, np.uint64),
    }
    with on_device(model) as session:
        assert_same(session.run(feed), run(model, feed, "interpreter"), 0, 0)


def test_what_the_device_cannot_do_falls_back_with_a_reason():
    model = text_model(
        """g (float[n, 5] x, string[2] s) => (int64[2, m] y, string[4] t) {
            [find] i = NonZero(x)
            [flip] y = Neg(i)
            [join] t = Concat <axis = 0> (s, s)
        }"""
    )
    feed = {"x": random(3, 5), "s": np.array(["a", "b"], object)}
    with on_device(model) as session:
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-6, 1e-6)
        assert [(node.name, node.device, node.reason) for node in session.placement] == [
            ("find", "cpu", "it needs a routine, and those run on the host"),
            ("flip", "opencl", ""),
            ("join", "cpu", "strings stay on the host"),
        ]


def test_the_stage_zhigh_reports_the_steps_of_the_device(capfd):
    model = text_model("g (float[n] x) => (float[n] z) { [flip] y = Neg(x) [size] z = Abs(y) }")
    with on_device(model, disabled_ops="Abs", profile_ir="ZHigh") as session:
        session.run([[1.0]])
    lines = capfd.readouterr().out.splitlines()[1:]
    assert [line.split(", ")[1:4] for line in lines] == [
        ["zhigh.Neg", "flip", moment] for moment in ("before", "after")
    ]


def test_a_state_grows_through_the_device():
    model = text_model(
        """g (float[n, 2] past, float[1, 2] x) => (float[m, 2] present, float[m, 2] y) {
            present = Concat <axis = 0> (past, x)
            y = Neg(present)
        }"""
    )
    rows = random(3, 2)
    with on_device(model) as session:
        state = session.create_state({"present": "past"})
        results = [session.run({"x": row[None]}, state=state) for row in rows]
    assert_same(results, [[-rows[:count]] for count in (1, 2, 3)], 0, 0)


def test_a_state_of_a_fixed_size_stays_on_the_device():
    model = text_model("""g (float[3] h, float[3] x) => (float[3] next, float[3] y) {
        next = Add(h, x)
        y = Mul(next, h)
    }""")
    x = random(3)
    with on_device(model) as session:
        state, other = (session.create_state({"next": "h"}) for _ in range(2))
        for step in range(5):
            expected = [x * x * step * (step + 1)]
            assert_same(session.run({"x": x}, state=state), expected, 1e-6, 1e-6)
            assert_same(session.run({"x": -x}, state=other), expected, 1e-6, 1e-6)
        assert_same([state["h"], other["h"]], [5 * x, -5 * x], 1e-6, 1e-6)
        steps = [step.name for step in session.profile({"x": x}, state=state)]
        assert steps.count("upload") == steps.count("download") == 1
        assert_same(session.run({"h": x, "x": x}), [2 * x, 2 * x * x], 1e-6, 1e-6)


def test_the_cache_keeps_the_binary_apart_from_other_placements(tmp_path):
    def load(**options):
        with onnxjit.ExecutionSession(text_model(NEGATE), cache_dir=tmp_path, **options) as session:
            assert session.run([[1.0]])[0] == -1
            return session.stats.cache_hit, session.placement[0].device

    assert load(backend="opencl") == (False, "opencl")
    assert load(backend="cpu") == (False, "cpu")
    assert load(backend="opencl", disabled_ops="Neg") == (False, "cpu")
    assert load(backend="opencl") == (True, "opencl")
    assert any(b"poclbin" in path.read_bytes() for path in tmp_path.rglob("*.ojentry"))


@pytest.fixture
def negate_file(tmp_path):
    onnx.save(text_model(NEGATE), tmp_path / "negate.onnx")
    return tmp_path / "negate.onnx"


def test_another_device_does_not_get_that_binary(negate_file, tmp_path):
    script = """
for device in ("basic", "pthread", "basic"):
    session = onnxjit.ExecutionSession(sys.argv[1], "opencl", device=device, cache_dir=sys.argv[2])
    print(session.stats.cache_hit, session.backend, *session.run([[2.0]])[0])
"""
    output, _ = in_new_process(script, negate_file, tmp_path, POCL_DEVICES="basic pthread")
    assert output.splitlines() == ["False opencl -2.0", "False opencl -2.0", "True opencl -2.0"]


def test_a_failed_build_falls_back_with_a_warning(negate_file):
    script = """
session = onnxjit.ExecutionSession(sys.argv[1], "opencl", cache=False)
print(*session.run([[2.0]])[0], session.backend, session.placement[0].reason)
"""
    output, log = in_new_process(script, negate_file, POCL_EXTRA_BUILD_FLAGS="-Dfloat=nonsense")
    assert output == "-2.0 cpu the device failed"
    assert log.count("onnxjit warning") == 1 and "could not build the kernels" in log


def test_a_failed_allocation_falls_back_with_a_warning(negate_file):
    """Of one gigabyte, PoCL gives a buffer at most a quarter."""
    script = """
import numpy as np
session = onnxjit.ExecutionSession(sys.argv[1], "opencl", cache=False)
for size in (3, 2**26 + 1, 3):
    print((session.run(np.ones(size, np.float32))[0] == -1).all(), session.backend)
"""
    output, log = in_new_process(script, negate_file, POCL_MEMORY_LIMIT="1")
    assert output.splitlines() == ["True opencl", "True cpu", "True cpu"]
    assert log.count("onnxjit warning") == 1 and "could not allocate" in log


def test_a_forked_process_falls_back_rather_than_hang(negate_file):
    script = """
import os
session = onnxjit.ExecutionSession(sys.argv[1], "opencl", cache=False)
session.run([[1.0]])
if os.fork() > 0:
    os.wait()
print(*session.run([[2.0]])[0], session.backend, flush=True)
"""
    output, log = in_new_process(script, negate_file)
    assert output.splitlines() == ["-2.0 cpu", "-2.0 opencl"] and "fork" in log


def test_what_a_loop_carries_stays_on_the_device():
    model = text_model("""g (int64 trips, float[n] x) => (float[n] y) {
        y = Loop(trips, "", x) <body = b (int64 i, bool go, float[n] a) => (bool on, float[n] z) {
            on = Identity(go)
            z = Cos(a)
        }>
    }""")
    session = onnxjit.ExecutionSession(model, backend="opencl")
    for trips in (0, 1, 9):
        feed = {"trips": np.array(trips), "x": random(70)}
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-5, 1e-6)
    copies = [step.name for step in session.profile(feed) if step.name in ("upload", "download")]
    assert copies == ["upload", "download"]
