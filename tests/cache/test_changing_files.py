"""Models' files that change during a load or between loads, and disks that misbehave."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxjit
import pytest

from tests.bindings.programs import ROOT, output_of
from tests.cache.support import LARGE, Layer, files, finish, let_files_settle

# Each runs in a process of its own, which a SIGBUS would end.
PRELUDE = """
import logging, os, pathlib, sys, threading
import onnxjit
from tests.cache.support import LARGE, Layer

folder, external, cache = pathlib.Path(sys.argv[1]), sys.argv[2] == "True", sys.argv[3] == "True"
victim = folder / ("weight.bin" if external else "model.onnx")

def write(width=LARGE, seed=0):
    return Layer.write(folder / "model.onnx", width, seed, shares_rows=True, external=external)

def outcome(layer):
    onnxjit.cache.clear()
    try:
        layer.check(layer.load(cache=cache), rows=2)
    except (onnxjit.InvalidModel, onnxjit.InvalidInput, onnxjit.RunError):
        return "error"
    return "old"
"""

AFTER_PARSING = """
class Deployer(logging.Handler):
    def emit(self, record):
        if "inline_views" in record.getMessage() and not done:
            done.append(deploy())

def replace():
    (folder / "new").write_bytes(bytes(victim.stat().st_size))
    (folder / "new").replace(victim)

logging.getLogger("onnxjit").addHandler(Deployer())
onnxjit.set_log_level("debug")
for deploy in (lambda: victim.open("wb").close(), lambda: write(seed=1), replace):
    done = []
    print(outcome(write()), len(done))
"""

AT_ANY_TIME = """
for delay in (0.001, 0.003, 0.01, 0.02, 0.05):
    layer = write(3 * LARGE)
    deployer = threading.Timer(delay, lambda: victim.open("wb").close())
    deployer.start()
    print(outcome(layer))
    deployer.join()
"""


def outcomes(script, *arguments):
    command = (sys.executable, "-c", PRELUDE + script, *map(str, arguments))
    return output_of(*command, cwd=ROOT).splitlines()


@pytest.mark.parametrize("cache", [False, True])
@pytest.mark.parametrize("external", [False, True])
def test_a_model_is_deployed_over_one_that_is_compiling(tmp_path, external, cache):
    truncated, overwritten, renamed_over = outcomes(AFTER_PARSING, tmp_path, external, cache)
    assert {truncated, overwritten} <= {"error 1", "old 1"}
    assert renamed_over == "old 1"


@pytest.mark.parametrize(("external", "cache"), [(False, True), (True, False)])
def test_a_model_is_truncated_at_any_moment_of_its_load(tmp_path, external, cache):
    results = outcomes(AT_ANY_TIME, tmp_path, external, cache)
    assert len(results) == 5 and set(results) <= {"error", "old"}


def test_a_truncated_copy_and_model_fail_only_the_variant(tmp_path, folder):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True)
    session = layer.load()
    for path in (layer.path, *files(folder, "source")):
        path.chmod(0o600)
        os.truncate(path, 0)
        path.unlink()
    with pytest.raises(onnxjit.RunError, match="overwritten since it was loaded"):
        layer.check(session, rows=2)
    layer.check(session)


@pytest.mark.parametrize("fate", ["touched", "deleted"])
def test_a_large_model_without_a_cache_still_gives_variants(tmp_path, fate):
    layer = Layer.write(tmp_path / "model.onnx", 4 * LARGE, shares_rows=True)
    session = layer.load(cache=False)
    layer.path.touch() if fate == "touched" else layer.path.unlink()
    layer.check(session, rows=2)


@pytest.fixture(params=["disk", "tmpfs"])
def model_folder(request, tmp_path):
    if request.param == "disk":
        yield tmp_path
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        yield Path(name)


def test_external_data_under_a_writable_mapping(model_folder):
    layer = Layer.write(model_folder / "model.onnx", LARGE, external=True)
    mapped = np.memmap(model_folder / "weight.bin", np.float32, "r+")
    for value in 1, 2, 3:
        assert mapped[0] > 0  # On tmpfs, a page that is read first is written without a fault.
        mapped[:] = layer.weight[:] = value
        let_files_settle()
        assert [layer.hits(), layer.hits()] == [False, True]
    del mapped
    assert finish(layer.start()) == (True, "")


@pytest.mark.parametrize(("width", "cache"), [(LARGE, True), (4 * LARGE, False)])
def test_a_session_keeps_no_descriptor(tmp_path, width, cache):
    layer = Layer.write(tmp_path / "model.onnx", width, shares_rows=True)
    layer.load(cache=cache)
    before = len(os.listdir("/proc/self/fd"))
    sessions = [layer.load(cache=cache) for _ in range(2)]
    layer.check(sessions[0], rows=2)
    assert len(os.listdir("/proc/self/fd")) == before


@pytest.fixture(scope="module")
def faulty_disk(tmp_path_factory):
    """A library to preload, which makes each file system look as $DISK says."""
    library = tmp_path_factory.mktemp("preload") / "faulty_disk.so"
    output_of("cc", "-shared", "-fPIC", Path(__file__).with_name("faulty_disk.c"), "-o", library)
    return str(library)


@pytest.mark.unsanitized
def test_a_full_disk_that_reports_late(large, folder, faulty_disk):
    _, errors = finish(large.start(env={"LD_PRELOAD": faulty_disk, "DISK": "full"}))
    assert "No space left on device" in errors
    assert not files(folder) + files(folder, "draft")


@pytest.mark.unsanitized
@pytest.mark.parametrize("as_bytes", [False, True])
def test_another_host_evicts_from_a_cache_on_nfs(tmp_path, folder, faulty_disk, as_bytes):
    # A stale file's pages fail as those of a truncated one do.
    script = f"""
layer = write()
model = layer.path.read_bytes() if {as_bytes} else layer.path
sessions = [onnxjit.ExecutionSession(model) for _ in range(2)]
for path in pathlib.Path({str(folder)!r}).rglob("*.oj*"):
    path.chmod(0o600)
    os.truncate(path, 0)
for session in sessions:
    layer.check(session)
    layer.check(session, rows=2)
    print(session.stats.cache_hit)
"""
    command = (sys.executable, "-c", PRELUDE + script, tmp_path, "False", "True")
    on_nfs = {"LD_PRELOAD": faulty_disk, "DISK": "nfs"}
    assert output_of(*command, cwd=ROOT, env=on_nfs).split() == ["False", "True"]
