"""Whatever a model calls its nodes, tensors and dims, that stays text wherever it is written."""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import onnxjit
import pytest
from onnx import TensorProto, helper
from onnxjit import cli
from onnxjit.cli import zdlc

from tests.backends.support import in_new_process

NAMES = [
    "a\"b'c\\",
    "first\nonnxjit fatal: second\r\t",
    "%s%n%d {} {0} {:>9999999999}}{",
    "*/ #error MARK // $(touch MARK) `touch MARK`; -o MARK",
    "字😀\u2028\x1b[31m",
]
each_name = pytest.mark.parametrize(
    "name", NAMES, ids=["quotes", "lines", "formats", "code", "wide"]
)

TABLE, INDEX = np.float32([10, 20, 30]), np.int64([2, 0])


def named(name: str) -> onnx.ModelProto:
    """Looks up and negates, and has `name` in the name of everything."""
    nodes = [
        helper.make_node("Gather", [f"table {name}", name], [f"found {name}"], name=name),
        helper.make_node("Neg", [f"found {name}"], [f"y {name}"], name=f"flip {name}"),
    ]
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info(name, TensorProto.INT64, [name])],
        [helper.make_tensor_value_info(f"y {name}", TensorProto.FLOAT, [name])],
        [onnx.numpy_helper.from_array(TABLE, f"table {name}")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def saved(name: str, path: Path) -> str:
    onnx.save(named(name), path)
    return str(path)


@each_name
@pytest.mark.parametrize("backend", ["cpu", "interpreter", "opencl"])
def test_in_signatures_and_errors(name, backend):
    if not onnxjit.is_supported_backend(backend):
        pytest.skip("there is no OpenCL device")
    for _ in ("compiled", "cached"):
        session = onnxjit.ExecutionSession(named(name), backend)
        assert (session.inputs[0].name, list(session.inputs[0].shape)) == (name, [name])
        assert json.loads(session.input_signature())[0]["name"] == name
        assert session.run({name: INDEX}, outputs=[f"y {name}"])[0].tolist() == [-30, -10]
        with pytest.raises(onnxjit.RunError, match=re.escape(f"Gather '{name}'")):
            session.run({name: INDEX + 1})
        with pytest.raises(onnxjit.InvalidInput, match=re.escape(f"'{name}'")):
            session.run({name: INDEX[None]})


@each_name
def test_in_the_message_of_a_check_on_sizes(name):
    ports = [helper.make_tensor_value_info(x, TensorProto.FLOAT, [x]) for x in (name, "b")]
    node = helper.make_node("Add", [name, "b"], ["y"], name=name)
    graph = helper.make_graph([node], "g", ports, [helper.make_empty_tensor_value_info("y")])
    with pytest.raises(onnxjit.InvalidInput, match=re.escape(f"Add '{name}'")):
        onnxjit.ExecutionSession(helper.make_model(graph)).run([TABLE, TABLE[:2]])


@each_name
@pytest.mark.parametrize(("backend", "stage"), [("cpu", "llvm"), ("opencl", "opencl")])
def test_generated_code_does_not_depend_on_them(name, backend, stage):
    if not onnxjit.is_supported_backend(backend):
        pytest.skip("there is no OpenCL device")
    odd, plain = (onnxjit.dump(named(x), stage, backend=backend) for x in (name, "plain"))
    assert odd == plain


@each_name
def test_in_json_and_traces(name, tmp_path, capsys):
    model, trace = saved(name, tmp_path / "model.onnx"), tmp_path / "trace.json"
    np.save(tmp_path / "index.npy", INDEX)

    def report(*arguments: object) -> object:
        assert cli.main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert report("inspect", model)["inputs"][0]["name"] == name
    assert json.loads(onnxjit.dump(model, "placement"))[0]["name"] == name
    profile = report("profile", model, tmp_path / "index.npy", "--runs=1", "--trace", trace)
    event, *_ = json.loads(trace.read_text())["traceEvents"]
    assert f"Gather '{name}'" in profile["steps"][0]["nodes"] == event["args"]["nodes"]


@each_name
def test_a_saved_placement_file_finds_its_nodes(name, tmp_path):
    rules = tmp_path / "rules.json"
    onnxjit.ExecutionSession(named(name), "interpreter", save_device_placement_file=rules)
    nodes = json.loads(onnxjit.dump(named(name), "placement", load_device_placement_file=rules))
    assert [node["device"] for node in nodes] == ["interpreter"] * 2


@each_name
def test_they_start_no_line_of_a_log_or_a_report(name, tmp_path):
    script = "onnxjit.ExecutionSession(sys.argv[1], cache=False, profile_ir='Onnx').run([[0]])"
    report, log = in_new_process(
        script,
        saved(name, tmp_path / "model.onnx"),
        ONNXJIT_LOG_LEVEL="trace",
        ONNXJIT_FLAGS="--disabled-ops=Neg",
    )
    assert name[:3] in log and name[:3] in report
    assert all(line.startswith("==") for line in report.split("\n"))
    assert "\nonnxjit fatal" not in log and "\x1b" not in log


def test_in_the_paths_and_the_signature_of_a_library(tmp_path, monkeypatch):
    name = "".join(NAMES)
    stem = "@-Wl,-o 'a' \"b\" %s {} $(touch MARK);\nc"
    monkeypatch.chdir(tmp_path)
    Path(stem).mkdir()
    assert zdlc.main(["--tag=NONE", saved(name, Path(".", stem, f"{stem}.onnx").absolute())]) == 0
    assert [os.listdir(), sorted(os.listdir(stem))] == [[stem], [f"{stem}.onnx", f"{stem}.so"]]
    session = onnxjit.ExecutionSession(Path(stem, f"{stem}.so"))
    assert session.run({name: INDEX})[0].tolist() == [-30, -10]


def test_a_nul_is_escaped_in_a_node_and_refused_in_an_input():
    with pytest.raises(onnxjit.Unsupported, match=r"'a\\0b' has a NUL"):
        onnxjit.ExecutionSession(named("a\0b"))
    model = named("index")
    model.graph.node[0].name = "a\0b"
    with pytest.raises(onnxjit.RunError, match=r"Gather 'a\\0b': ."):
        onnxjit.ExecutionSession(model).run(np.int64([3]))
