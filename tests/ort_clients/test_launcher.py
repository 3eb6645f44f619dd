"""`python -m onnxjit.ort`, for the native libraries that a program loads."""

import shutil
import sys

import pytest

from bench.clients.packages import output_of, real_library
from bench.clients.programs import SWITCH
from tests.ort_clients.support import outcome_of

pytestmark = pytest.mark.unsanitized

LAUNCHER = SWITCH[:-1]
WARNING = "onnxjit: warning: ONNX Runtime itself is"
OPEN = "import ctypes, sys; print(hasattr(ctypes.CDLL(sys.argv[1]), 'onnxjit_add_ort_operators'))"


@pytest.mark.parametrize("launcher", [LAUNCHER, (*SWITCH, sys.executable)], ids=["script", "exec"])
def test_a_library_that_is_opened_by_its_path_is_ours(launcher, tmp_path):
    (script := tmp_path / "script.py").write_text(OPEN)
    assert output_of(sys.executable, script, real_library()) == "False\n"
    outcome = outcome_of(*launcher, script, real_library())
    assert (outcome.stdout, outcome.stderr) == ("True\n", "")


def test_the_real_engine_under_another_name_is_reported(tmp_path):
    (renamed := tmp_path / "libengine.so").symlink_to(real_library())
    outcome = outcome_of(*SWITCH, sys.executable, "-c", OPEN, renamed)
    assert outcome.stdout == "False\n"
    assert f"{WARNING} loaded, in {renamed}" in outcome.stderr


def test_the_real_python_package_is_reported():
    outcome = outcome_of(*SWITCH, sys.executable, "-I", "-c", "import onnxruntime")
    assert WARNING in outcome.stderr and "onnxruntime_pybind11_state" in outcome.stderr


def test_a_program_that_contains_the_engine_is_reported(tmp_path):
    program = shutil.copy(shutil.which("true"), tmp_path / "static")
    assert outcome_of(*SWITCH, program).stderr == ""
    with open(program, "ab") as file:
        file.write(real_library().read_bytes())
    assert f"{WARNING} linked into" in outcome_of(*SWITCH, program).stderr


def test_exec_passes_on_arguments_signals_and_the_status():
    outcome = outcome_of(*SWITCH, "sh", "-c", 'yes | head -1; echo "$1"; exit 7', "sh", "a b")
    assert (outcome.stdout, outcome.stderr, outcome.returncode) == ("y\na b\n", "", 7)
    outcome = outcome_of(*SWITCH, "no-such-program")
    assert outcome.returncode == 127 and "cannot run 'no-such-program'" in outcome.stderr
    assert outcome_of(*SWITCH).returncode == 2
