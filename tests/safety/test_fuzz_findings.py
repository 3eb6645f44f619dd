"""Inputs of the kinds that the fuzzer has found faults with."""

import numpy as np
import onnxjit
import pytest

from tests.backends.support import NEGATE, write_rules
from tests.operators.support import BACKENDS, FORMS, in_form, node_model, random, run, text_model


def test_a_missing_input_where_the_opset_has_no_schema_to_say_so():
    graph = 'g () => (y) { y = DequantizePacked<format = "gguf:mxfp4", shape = [1, 32]>() }'
    with pytest.raises(onnxjit.InvalidModel, match="missing"):
        onnxjit.ExecutionSession(text_model(graph, opset=15))


@pytest.mark.parametrize(("axis", "shown"), [("inf", 2**63 - 1), ("-1e30", -(2**63))])
def test_a_real_number_where_an_integer_belongs(axis, shown):
    graph = f"""g (float[2] x) => (y) <int64[2] pads = {{1, 1}}, float[1] axes = {{{axis}}}> {{
        y = Pad(x, pads, "", axes)
    }}"""
    with pytest.raises(onnxjit.InvalidModel, match=f"axis {shown}"):
        onnxjit.ExecutionSession(text_model(graph))


@pytest.mark.parametrize(
    ("left", "result"), [("b, 0, q, d", (2, 0, 3, 5)), ("b, h, 0, d", (2, 1, 0, 5))]
)
def test_a_product_with_an_axis_that_is_known_to_be_empty(left, result):
    model = text_model(f"""g (float[{left}] x, float[e, f, k, g] w) => (y) {{
        y = Einsum<equation = "bhqd,bhkd->bhqk">(x, w)
    }}""")
    (y,) = run(model, {"x": random(*result[:3], 4), "w": random(*result[:2], 5, 4)})
    assert y.shape == result


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", FORMS)
def test_a_window_far_longer_than_its_axis(form, backend):
    x, size = random(2, 6, 3, 5), 2**31 - 1
    (y,) = run(*in_form(*node_model("LRN", x, size=size, alpha=float(size)), form), backend)
    np.testing.assert_allclose(y, x / (1 + (x * x).sum(axis=1, keepdims=True)) ** 0.75, rtol=1e-5)


@pytest.mark.parametrize("pattern", ["(a)\\g{%d}", "a{%d}", "a{1,%d}"])
def test_a_number_that_overflows_in_a_placement_rule(pattern, tmp_path):
    rules = write_rules(tmp_path / "rules.json", ("cpu", ".*", pattern % (2**64 + 1)))
    with pytest.raises(onnxjit.InvalidInput, match="too big"):
        onnxjit.ExecutionSession(text_model(NEGATE), load_device_placement_file=rules)


def test_a_config_file_that_nests_without_end(tmp_path):
    (tmp_path / "deep.json").write_text('{"a": ' + "[" * 10**6 + "]" * 10**6 + ', "b": 1}')
    with pytest.raises(onnxjit.InvalidInput, match="nests deeper"):
        onnxjit.ExecutionSession(text_model(NEGATE), config_file=tmp_path / "deep.json")


def test_a_vast_fixed_axis_beside_open_ones_loads():
    model = text_model(f"g (float[a, b, c, d, {2**48}] x) => (y) {{ y = Softmax(x) }}")
    assert onnxjit.ExecutionSession(model, cache=False).outputs[0].shape[-1] == 2**48
