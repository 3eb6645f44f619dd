"""Models of the kinds that the fuzzer has found faults with."""

import onnxjit
import pytest

from tests.operators.support import text_model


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
