"""Where nodes go, and the files that say so."""

import json
import re

import onnxjit
import pytest
from onnxjit.cli import main

from tests.backends.support import (
    NEGATE,
    cnn,
    images,
    names_on,
    placed,
    where_it_ran,
    with_random_weights,
    write_rules,
)
from tests.operators.support import assert_same, onnx_runtime, text_model


def test_disabled_operators_fall_back_one_level():
    onnxjit.set_disabled_ops("Conv, onnx.Gemm,")
    assert onnxjit.get_disabled_ops() == "Conv,Gemm"
    products = {"stem", "block.0", "head"}
    assert names_on("cpu", cnn(), backend="opencl") == products
    assert names_on("interpreter", cnn(), disabled_ops="relu") == {"stem_relu"}

    with onnxjit.ExecutionSession(cnn()) as session:
        assert_same(session.run(images()), onnx_runtime(cnn(), images()), 1e-4, 1e-6)
        places = where_it_ran(session.profile(images()))
        fallen = {node.name: node.reason for node in session.placement if node.device != "cpu"}
    assert fallen == dict.fromkeys(products, "the operator is disabled")
    assert (places["Conv 'stem'"], places["Relu 'stem_relu'"]) == ({"interpreter"}, {"cpu"})


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        ([("CPU", "onnx.Conv", ".*")], {"stem", "block.0"}),
        ([("cpu", ".*", "stem")], {"stem"}),
        ([("cpu", "onnx.(Conv|Gemm)", "(?!stem).*")], {"block.0", "head"}),
        ([("cpu", "onnx.MaxPoolSingleOut", r"p(o)\1l")], {"pool"}),
        ([("nnpa", ".*", "stem"), ("", ".*", "block.*"), ("cpu", "onnx.Conv", ".*")], set()),
        ([("cpu", ".*", "(.*)*(.*)*(.*)*(.*)*(.*)*x")], {"softmax"}),
    ],
)
def test_the_first_rule_that_matches_the_whole_name_wins(rules, names, tmp_path, caplog):
    path = write_rules(tmp_path / "rules.json", *rules)
    assert names_on("cpu", cnn(), backend="opencl", load_device_placement_file=path) == names
    assert not caplog.records


def test_a_rule_that_matches_nothing_warns_even_on_a_cache_hit(tmp_path, caplog):
    path = write_rules(tmp_path / "rules.json", ("cpu", "onnx.Neg", ".*"), ("cpu", "Neg", ".*"))
    flags = f"--nnpa-load-device-placement-file={path} --cache-dir={tmp_path}"
    for is_hit in (False, True):
        caplog.clear()
        assert onnxjit.ExecutionSession(text_model(NEGATE), flags=flags).stats.cache_hit == is_hit
        (warning,) = caplog.messages
        assert "line 3, rule 2: no node matches the type 'Neg'" in warning


def test_nnpa_is_a_request_and_opencl_an_order(tmp_path, caplog):
    path = write_rules(tmp_path / "rules.json", ("nnpa", "onnx.Gemm", ".*"))
    options = {"load_device_placement_file": path}
    assert names_on("opencl", cnn(), count_cpu_devices=True, **options) == {"head"}
    if all(device.kind == "cpu" for device in onnxjit.system_metadata().devices):
        assert placed(cnn(), **options)["head"] == ("cpu", "there is no accelerator")
        assert "there is no accelerator" in caplog.text
    write_rules(path, ("opencl", "onnx.Gemm", ".*"))
    assert names_on("opencl", cnn(), backend="interpreter", **options) == {"head"}


def test_a_saved_file_loads_back_whatever_the_names_are(tmp_path, caplog):
    model, first, second = cnn(), tmp_path / "first.json", tmp_path / "second.json"
    names = ["a.b", "a+b", "axb", '("[\\', "字😀\n", "", "it's", ".*", "BAD"]
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    content = model.SerializeToString().replace(b"BAD", b"\xff.\xfe")
    saved = placed(content, backend="opencl", disabled_ops="Add", save_device_placement_file=first)
    loaded = placed(content, load_device_placement_file=first, save_device_placement_file=second)

    assert [place for place, _ in loaded.values()] == [place for place, _ in saved.values()]
    assert first.read_bytes() == second.read_bytes() and not caplog.records
    rules = json.loads(first.read_text())["device_placement"]
    assert rules[0] == {"device": "opencl", "node_type": "onnx.Conv", "onnx_node_name": r"a\.b"}
    assert [rule["node_type"] for rule in rules] == [f"onnx.{n.op_type}" for n in model.graph.node]
    assert re.fullmatch(rules[3]["onnx_node_name"], names[3]) and rules[4]["device"] == "cpu"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"])
def test_files_are_read_as_editors_save_them(encoding, tmp_path):
    model, path = text_model(NEGATE.replace("flip", '"é😀"')), tmp_path / "rules.json"
    rule = '{"device": "interpreter", "node_type": ".*", "onnx_node_name": "é😀"}'
    path.write_bytes(f'{{"device_placement": [\r\n// Why.\r\n{rule}]}}\r\n'.encode(encoding))
    assert names_on("interpreter", model, load_device_placement_file=path) == {"é😀"}


RULE = '{"device": "cpu", "node_type": ".*", "onnx_node_name": ".*"}'


@pytest.mark.parametrize(
    ("second_rule", "message"),
    [
        (RULE.replace(",", "", 1), "line 4, column"),
        (RULE.replace('".*"}', '"a(b"}'), "line 4, rule 2: \"onnx_node_name\" is 'a(b': it is not"),
        (RULE.replace(".*", "(" * 99_999, 1), "too deeply nested"),
        (RULE.replace("cpu", "gpu"), "line 4, rule 2: there is no device 'gpu'"),
        (RULE.replace('"cpu"', "1"), 'line 4, rule 2: "device" must be a string'),
        (RULE.replace("node_type", "type"), 'line 4, rule 2: the key "node_type" is missing'),
        ("[" * 99_999 + "]" * 99_999, "it nests deeper than 64"),
        ("[]", "rule 2 must be an object"),
    ],
    ids=["comma", "pattern", "deep pattern", "device", "number", "key", "deep list", "list"],
)
def test_a_fault_is_reported_with_its_position(second_rule, message, tmp_path):
    path = tmp_path / "rules.json"
    path.write_text(f'{{"notes": [{{}}],\n"device_placement": [\n{RULE},\n{second_rule}]}}')
    with pytest.raises(onnxjit.InvalidInput, match=re.escape(message)) as raised:
        onnxjit.ExecutionSession(text_model(NEGATE), load_device_placement_file=path)
    assert str(path) in str(raised.value)


def test_files_that_cannot_be_used(tmp_path):
    (tmp_path / "list.json").write_text("[]")
    for option, name, message in [
        ("load", "absent.json", "cannot be read: No such file"),
        ("load", "list.json", 'under "device_placement"'),
        ("save", "absent/rules.json", "cannot be written: No such file"),
    ]:
        with pytest.raises(onnxjit.InvalidInput, match=message):
            placed(text_model(NEGATE), flags=f"--{option}-device-placement-file {tmp_path / name}")


def test_auto_leaves_small_islands_on_the_cpu():
    model = with_random_weights(
        """g (float[512, 512] x, float[2, 8] s) => (float[512, 512] y, float[2, 8] t) {
            [large] p = MatMul(x, w)
            [tail] y = Relu(p)
            [small] t = MatMul(s, v)
        }""",
        w=(512, 512),
        v=(8, 8),
    )
    assert placed(model, backend="auto", count_cpu_devices=True) == {
        "large": ("opencl", ""),
        "tail": ("opencl", ""),
        "small": ("cpu", "its island is too small to repay the copies"),
    }
    assert not names_on("cpu", model, backend="opencl")
    flags = "--backend=opencl --nnpa-placement-heuristic=FasterOps"
    assert names_on("cpu", model, flags=flags) == {"small"}
    has_gpu = any(device.kind != "cpu" for device in onnxjit.system_metadata().devices)
    assert bool(names_on("opencl", model, backend="auto")) == has_gpu


def test_op_stats_and_inspect_show_devices_and_reasons(cnn_file, capfd):
    def output(*flags):
        assert (
            main(["inspect", str(cnn_file), "--backend=opencl", "--disabled-ops=Conv", *flags]) == 0
        )
        return capfd.readouterr().out

    text = output("--onnx-op-stats", "txt")
    assert text.count("Operations encountered:\n-----------------------\n") == 1
    assert re.search(r"^   onnx\.Conv +, 2$.*^  zhigh\.Gemm +, 1$", text, re.MULTILINE | re.DOTALL)
    assert "2 x Conv on cpu: the operator is disabled" in text
    assert re.search(r"Conv +2 on cpu: the operator is disabled\n.*Relu +1 on opencl", text)

    counts, _ = json.JSONDecoder().raw_decode(output("--onnx-op-stats=JSON"))
    assert counts["onnx.Conv"] == counts["fallback.Conv on cpu: the operator is disabled"] == 2
    assert json.loads(output("--json"))["placement"][1]["device"] == "opencl"
    assert re.search(r"^Conv +stem +cpu +the operator is disabled$", output("--placement"), re.M)


def test_a_library_takes_the_files_and_stays_on_the_cpu(cnn_file, tmp_path, capfd):
    rules, saved = write_rules(tmp_path / "in.json", ("nnpa", ".*", ".*")), tmp_path / "out.json"
    flags = f"--nnpa-load-device-placement-file={rules} --nnpa-save-device-placement-file {saved}"
    assert (
        main(["compile", "--EmitObj", "--onnx-op-stats=JSON", *flags.split(), str(cnn_file)]) == 0
    )
    output, log = capfd.readouterr()
    assert json.loads(output)["onnx.Conv"] == 2 and "libraries do not use the device 'nnpa'" in log
    assert {rule["device"] for rule in json.loads(saved.read_text())["device_placement"]} == {"cpu"}
