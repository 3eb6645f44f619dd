"""Processes that race, die, or run out of room."""

import fcntl
import os
import signal
import subprocess

import onnxjit
import pytest

from tests.cache.support import LARGE, Layer, files, finish


def test_eight_processes_compile_once(tmp_path, folder):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True, external=True)
    racers = [layer.start(prelude=f"os.kill(os.getpid(), {signal.SIGSTOP:d})") for _ in range(8)]
    for racer in racers:
        os.waitpid(racer.pid, os.WUNTRACED)
    for racer in racers:
        racer.send_signal(signal.SIGCONT)
    assert sorted(map(finish, racers)) == [(False, "")] + [(True, "")] * 7
    assert [len(files(folder, kind)) for kind in ("entry", "source", "draft")] == [1, 1, 0]


def test_a_process_killed_while_writing(tmp_path, folder):
    layer = Layer.write(tmp_path / "model.onnx", 4 * LARGE)
    while not files(folder, "lock") or files(folder):  # Until the kill has come in time.
        onnxjit.cache.clear()
        writer = layer.start()
        while writer.poll() is None and not any(folder.rglob("*-*-*-*-*.ojdraft")):
            pass
        writer.kill()
        writer.communicate()
    assert [layer.hits(), layer.hits()] == [False, True]
    onnxjit.cache.prune()
    assert not files(folder, "draft") + files(folder, "lock")
    assert layer.hits()


def test_a_stuck_holder_of_the_lock(small, folder, debug_log):
    small.load()
    (entry,) = files(folder)
    entry.unlink()
    with entry.with_suffix(".ojlock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert not small.hits()
        assert "no longer waiting" in debug_log()
        assert small.hits()


def in_mount(folder, options):
    """A launcher for a process in whose view alone `folder` is mounted with `options`."""
    folder.mkdir(exist_ok=True)
    script = f'mount {options} "$0" && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, str(folder)]
    if subprocess.run([*launcher, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not have a mount namespace")
    return launcher


def test_a_full_disk(large, folder):
    launcher = in_mount(folder, "-t tmpfs -o size=256k,mode=700 tmpfs")
    _, errors = finish(large.start(launcher=launcher))
    assert errors.count("\n") == 1
    assert "No space left on device" in errors


def test_a_limit_on_file_sizes(large, folder):
    prelude = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))"""
    assert "File too large" in finish(large.start(prelude))[1]
    assert not files(folder) + files(folder, "draft")


def test_a_read_only_folder_serves_hits(large, small, folder):
    large.load()
    launcher = in_mount(folder, '--bind -o ro "$0"')
    assert finish(large.start(launcher=launcher)) == (True, "")
    assert "Read-only file system" in finish(small.start(launcher=launcher))[1]
