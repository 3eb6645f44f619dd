"""The tuner. Its model has a first plan that is several times too slow: AMX's portable form."""

import json
import platform
import time

import numpy as np
import onnx
import onnxjit
import pytest
from onnxjit.cli import main, zdlc

from tests.operators.support import random, with_weights

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")

FLAGS = ["--mcpu=x86-64", "--precision=bf16", "--amx=portable", "--threads=1"]
OPTIONS = {"flags": " ".join(FLAGS)}
SLOW = "portable_tdpbf16ps"
X, WEIGHTS = random(3, 512), random(512, 512)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXJIT_CACHE_DIR", str(tmp_path / "cache"))
    graph = """g (float[3, 512] x, float[n] other) => (float[3, 512] y, float[n] z) {
        y = MatMul(x, w)
        z = Neg(other)
    }"""
    onnx.save(with_weights(graph, w=WEIGHTS), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


FEED = {"x": X, "other": random(5)}


def takes_slow_plan(session):
    y, z = session.run(FEED | {"other": np.float32([1, 2])})
    np.testing.assert_allclose(y, X @ WEIGHTS, atol=1e-2 * np.abs(y).max())
    assert z.tolist() == [-1, -2]
    return any(SLOW in step.plan for step in session.profile(FEED))


def load(model, **options):
    return onnxjit.ExecutionSession(model, **OPTIONS, **options)


def test_later_sessions_with_the_same_options_take_the_winner(model):
    earlier, reports = load(model), []
    result = onnxjit.tune(model, FEED, seconds=5, progress=reports.append, **OPTIONS)
    assert result.changed >= 1 and result.rejected == 0 and result.tried <= result.candidates
    assert reports[0].tried == 0 and reports[-1].tried == result.tried

    later = load(model)
    assert later.stats.cache_hit and not takes_slow_plan(later)
    assert takes_slow_plan(earlier)
    assert takes_slow_plan(load(model, tuned=False))
    assert takes_slow_plan(load(model, cache=False))
    assert takes_slow_plan(load(model, winograd=False))
    assert SLOW not in onnxjit.dump(model, "program", **OPTIONS)


def test_the_commands_share_the_result(model, tmp_path, capsys):
    assert main(["tune", str(model), *FLAGS, "--seconds=5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["changed"] >= 1

    for entry in (tmp_path / "cache").rglob("*.ojentry"):
        entry.unlink()
    assert main(["compile", str(model), "--cache", *FLAGS]) == 0
    assert not takes_slow_plan(load(model, require_cache=True))

    for flags, is_slow in (([], True), (["--tuned"], False)):
        assert zdlc.main(["--EmitMLIR", *FLAGS, *flags, str(model)]) == 0
        assert (SLOW in model.with_suffix(".onnx.mlir").read_text()) == is_slow


def test_what_was_found_outlasts_an_interruption(model):
    token = onnxjit.CancelToken()

    def stop_at_first_win(so_far):
        if so_far.changed:
            token.cancel()

    with pytest.raises(onnxjit.Cancelled):
        onnxjit.tune(model, FEED, progress=stop_at_first_win, cancel=token, **OPTIONS)
    assert not takes_slow_plan(load(model))


def test_an_error_in_the_callback_stops_it(model):
    with pytest.raises(ZeroDivisionError):
        onnxjit.tune(model, FEED, progress=lambda so_far: 1 / so_far.tried, **OPTIONS)


def test_no_round_starts_once_the_time_is_up(model):
    result = onnxjit.tune(model, FEED, seconds=1, progress=lambda _: time.sleep(1), **OPTIONS)
    assert result.tried == result.changed == 0 < result.candidates


def test_damaged_winners_are_ignored(model, tmp_path):
    onnxjit.tune(model, FEED, seconds=5, **OPTIONS)
    for note in (tmp_path / "cache").rglob("*.ojnote"):
        note.chmod(0o600)
        note.write_bytes(note.read_bytes()[:-9])
    assert takes_slow_plan(load(model))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seconds": 0}, "above 0 seconds"),
        ({"cache": False}, "stores its result in the cache"),
        ({"inputs": {"x": X}}, "other"),
    ],
)
def test_what_cannot_be_tuned_is_refused(model, arguments, message):
    with pytest.raises(onnxjit.InvalidInput, match=message):
        onnxjit.tune(model, **({"inputs": FEED} | arguments))
