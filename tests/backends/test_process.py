"""What a process sets for its sessions, what it knows of the machine, and where it logs."""

import json
import logging
import os
import re

import onnxjit
import pytest
from onnxjit.cli import main

from tests.backends.support import NEGATE, in_new_process, placed
from tests.operators.support import text_model


def backend_of_new_session(**options):
    return onnxjit.ExecutionSession(text_model(NEGATE), **options).backend


def test_the_default_back_end():
    assert onnxjit.list_backends() == ["CPU", "INTERPRETER", "OPENCL"]
    assert onnxjit.backends_len() == 3 and onnxjit.get_backend() == "CPU"
    assert onnxjit.is_supported_backend("OpenCL") and not onnxjit.is_supported_backend("tpu")

    onnxjit.set_backend("Interpreter")
    with pytest.raises(onnxjit.InvalidInput, match=r"'tpu'.*CPU, INTERPRETER, OPENCL"):
        onnxjit.set_backend("tpu")
    assert onnxjit.get_backend() == onnxjit.get_currently_set_backend_name() == "INTERPRETER"
    assert backend_of_new_session() == "interpreter"
    assert backend_of_new_session(backend="CPU") == "cpu"


def test_compilation_can_be_turned_off_for_new_sessions():
    earlier = onnxjit.ExecutionSession(text_model(NEGATE))
    onnxjit.disable()
    assert not onnxjit.is_enabled() and onnxjit.get_backend() == "CPU"
    assert (backend_of_new_session(), earlier.backend) == ("interpreter", "cpu")
    onnxjit.enable()
    assert onnxjit.is_enabled() and backend_of_new_session() == "cpu"


@pytest.mark.parametrize(
    ("variables", "default"),
    [
        ({"ZAIUDEVICES": "1"}, "AUTO"),
        ({"ZAIUDEVICES": "1", "ONNXJIT_BACKEND": "interpreter"}, "INTERPRETER"),
        ({"NGRAPH_TF_BACKEND": "INTERPRETER"}, "INTERPRETER"),
    ],
)
def test_the_environment_chooses_until_the_program_does(variables, default):
    script = (
        "print(onnxjit.get_backend()); onnxjit.set_backend('cpu'); print(onnxjit.get_backend())"
    )
    assert in_new_process(script, **variables)[0].split() == [default, "CPU"]


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("ONNXJIT_DEVICES", "0", "ONNXJIT_DEVICES=0 hides"),
        ("ZAIUDEVICES", "0", "ZAIUDEVICES=0 hides"),
        ("OCL_ICD_VENDORS", "/absent", "no OpenCL driver offers one"),
    ],
)
def test_a_machine_without_devices(variable, value, cause, cnn_file):
    script = """
print(*onnxjit.list_backends(), *(device.backend for device in onnxjit.system_metadata().devices))
print(onnxjit.ExecutionSession(sys.argv[1], "auto", count_cpu_devices=True).backend)
for ask in (onnxjit.set_backend, lambda name: onnxjit.ExecutionSession(sys.argv[1], name)):
    try:
        ask("opencl")
    except onnxjit.InvalidInput as error:
        print(error)
"""
    lines = in_new_process(script, cnn_file, **{variable: value})[0].splitlines()
    assert lines[:2] == ["CPU INTERPRETER CPU", "cpu"]
    assert [("needs a device" in line, cause in line) for line in lines[2:]] == [(True, True)] * 2


def test_the_loader_is_opened_only_when_asked_for(cnn_file):
    script = """
onnxjit.set_backend("cpu")
for act in (lambda: onnxjit.ExecutionSession(sys.argv[1]), onnxjit.system_metadata):
    act()
    print("libOpenCL" in open("/proc/self/maps").read())
"""
    assert in_new_process(script, cnn_file)[0].split() == ["False", "True"]


def test_system_metadata(capsys):
    system = onnxjit.system_metadata()
    host, *others = system.devices
    assert system.num_hosts == 1 and system.num_cores == system.num_of_cores_per_host
    assert (host.kind, host.backend) == ("cpu", "CPU")
    assert host.memory == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert any("cl_khr_fp64" in device.features and device.memory > 0 for device in others)
    assert onnxjit.get_tpu_system_metadata() == system

    assert main(["devices", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["devices"][1] == others[0]._asdict()
    assert main(["devices"]) == 0
    assert f"Device 1: {others[0].name}" in capsys.readouterr().out
    with pytest.raises(onnxjit.InvalidInput, match="no OpenCL device '99'; the devices are 1 '"):
        backend_of_new_session(backend="opencl", device=99)


def test_cores_follow_the_affinity_mask():
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(onnxjit.system_metadata().num_cores)
"""
    assert in_new_process(script, ONNXJIT_DEVICES="0")[0] == "1"


def test_a_config_file_gives_what_the_arguments_do_not(cnn_file, tmp_path):
    path = tmp_path / "config.json"
    config = {
        "backend": "interpreter",
        "shapes": {"x": [None, 3, 8, "w"], "n": 4},
        "INTERPRETER": {"threads": 1},
        "opencl": {"disabled_ops": ["Conv", "Gemm"]},
        "auto": {"compile_options": ["--count-cpu-devices", "--placement-heuristic=QualifyingOps"]},
    }
    path.write_text(json.dumps(config), "utf-16")
    onnxjit.set_backend("cpu")
    session = onnxjit.ExecutionSession(cnn_file, config_file=path, shapes={"w": 9})
    assert (session.backend, session.threads) == ("interpreter", 1)
    assert session.inputs[0].shape == [4, 3, 8, 9]
    for backend, places in {"cpu": "cpu cpu", "opencl": "cpu opencl", "auto": "cpu opencl"}.items():
        nodes = placed(cnn_file, flags=f"--backend={backend} --config-file={path}")
        assert [nodes["head"][0], nodes["pool"][0]] == places.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"threads": 1,}', "line 2, column"),
        ('{"opencl": {"thraeds": 1}}', '"opencl": "thraeds": there is no option'),
        ('{"shapes": [1]}', '"shapes": expected an object'),
        ('{"threads": null}', '"threads": expected a string, a number'),
    ],
)
def test_a_faulty_config_file(text, message, tmp_path):
    (tmp_path / "config.json").write_text(text)
    with pytest.raises(onnxjit.InvalidInput, match=rf"config\.json.*{re.escape(message)}"):
        backend_of_new_session(config_file=tmp_path / "config.json")


@pytest.mark.parametrize(
    ("variables", "levels"),
    [
        ({}, set()),
        ({"DTLOG_LEVEL": "INFO"}, {"info"}),
        ({"DTLOG_LEVEL": "fatal", "ONNXJIT_LOG_LEVEL": "debug"}, {"debug", "info"}),
        ({"ONNXJIT_LOG_LEVEL": "loud"}, {"warning"}),
    ],
)
def test_the_log_level_comes_from_the_environment(variables, levels, cnn_file):
    _, log = in_new_process(
        "onnxjit.ExecutionSession(sys.argv[1], 'interpreter')", cnn_file, **variables
    )
    assert set(re.findall(r"^onnxjit (\w+):", log, re.MULTILINE)) == levels


def test_messages_go_to_the_logger_once_the_program_has_set_logging_up(cnn_file):
    script = """
import logging
logging.basicConfig(format="%(name)s/%(levelname)s %(message)s")
onnxjit.ExecutionSession(sys.argv[1], "interpreter")
"""
    _, log = in_new_process(script, cnn_file, ONNXJIT_LOG_LEVEL="info")
    assert log == "onnxjit/INFO nodes by back end: 9 on interpreter\n"


def test_the_logger_can_hold_messages_back(caplog, capfd):
    onnxjit.set_log_level("debug")
    with caplog.at_level(logging.INFO, "onnxjit"):
        backend_of_new_session(backend="interpreter")
    assert [record.levelname for record in caplog.records] == ["INFO"]
    assert "debug" not in capfd.readouterr().err
