"""Options that are accepted, obeyed, warned of and refused."""

import json
import time
from pathlib import Path

import numpy as np
import onnx
import onnxjit.ort
import onnxruntime
import pytest
from onnxjit.ort import InferenceSession, SessionOptions, errors

from tests.bindings.small_models import parse

MODEL = parse("negate").SerializeToString()


def settings(options):
    names = (name for name in dir(options) if not name.startswith("_"))
    values = {name: getattr(options, name) for name in names}
    return {name: getattr(x, "name", x) for name, x in values.items() if not callable(x)}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_has_every_setting_with_its_default(name):
    assert settings(getattr(onnxjit.ort, name)()) == settings(getattr(onnxruntime, name)())


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums(name):
    ours, theirs = (getattr(ort, name).__members__ for ort in (onnxjit.ort, onnxruntime))
    assert ours == {member: int(value) for member, value in theirs.items()}


def test_invents_no_names():
    assert set(onnxjit.ort.__all__) - set(dir(onnxruntime)) == {"install"}


def test_options_that_cannot_matter(ort, load):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    with pytest.raises(RuntimeError, match="absent"):
        options.get_session_config_entry("absent")
    assert not load("negate", options).get_session_options().enable_cpu_mem_arena


def test_threads(monkeypatch):
    options = SessionOptions()
    monkeypatch.setenv("ONNXJIT_THREADS", "1")
    for threads in (2, 1):
        options.intra_op_num_threads = threads
        usable = min(threads, onnxjit.system_metadata().num_cores)
        assert InferenceSession(MODEL, options).execution_session.threads == usable


def test_free_dimension_overrides(ort, load):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("of_another_model", 5)
    options.add_free_dimension_override_by_name("rows", 2)
    assert load("negate", options).get_inputs()[0].shape == [2, None]


def test_the_optimized_model_is_a_model(ort, load, tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    load("negate", options)
    assert ort.InferenceSession(options.optimized_model_filepath).run(None, {"x": [[2]]}) == [-2]


def test_the_folder_of_external_data(ort, tmp_path):
    model = parse("lookup")
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([7, 8]), "table"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    options = ort.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(tmp_path))
    session = ort.InferenceSession((tmp_path / "model.onnx").read_bytes(), options)
    assert session.run(None, {"index": [1]}) == [8]


def test_a_gpu_provider_warns(load):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = load("negate", providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_profiling_writes_a_trace(ort, load, tmp_path):
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "trace")
    session, x = load("arithmetic", options), np.ones((1, 3), np.float32)
    for _ in range(3):
        session.run(["sum"], {"a": x, "b": x})
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["name"] for event in events].count("model_run") == 3
    added = [event for event in events if event["name"] == "add_kernel_time"]
    assert [(event["cat"], event["args"]["op_name"]) for event in added] == [("Node", "Add")] * 3
    assert session.get_profiling_start_time_ns() > 0

    time.sleep(0.002)  # ONNX Runtime names a trace after the millisecond in which it starts.
    load("arithmetic", options)
    assert len(list(tmp_path.glob("trace_*.json"))) == 2


def test_a_missing_library_of_operators_is_named():
    with pytest.raises(errors.Fail, match=r"libextensions\.so"):
        SessionOptions().register_custom_ops_library("libextensions.so")


def test_an_entry_that_would_change_results_is_refused():
    SessionOptions().add_session_config_entry("session.set_denormal_as_zero", "0")
    with pytest.raises(errors.NotImplemented, match="set_denormal_as_zero"):
        SessionOptions().add_session_config_entry("session.set_denormal_as_zero", "1")


def test_a_load_can_be_cancelled(ort, load):
    options = ort.SessionOptions()
    options.set_load_cancellation_flag(True)
    with pytest.raises(Exception, match="MODEL_LOAD_CANCELED"):
        load("negate", options)
    options.set_load_cancellation_flag(False)
    assert load("negate", options).get_inputs()


def test_what_programs_set_up_for_shared_arenas_and_devices(ort, load):
    kind = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = ort.OrtMemoryInfo("Cpu", kind, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({"max_mem": 0}))
    assert "CPUExecutionProvider" in [device.ep_name for device in ort.get_ep_devices()]
    assert not ort.SessionOptions().has_providers()
    session = load("negate")
    assert [each.name for each in session.get_input_memory_infos()] == [memory.name]
    assert isinstance(session.io_binding(), ort.IOBinding)


def test_the_ort_format_is_refused_by_name(tmp_path):
    path = tmp_path / "model.ort"
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(MODEL, options)
    for model in (path, path.read_bytes()):
        with pytest.raises(errors.NotImplemented, match=r"\.ort format"):
            InferenceSession(model)
