"""The operator table against the standard, and against its page in the docs."""

import re

import onnx

from tools import operators_page


def test_the_page_is_current() -> None:
    assert operators_page.PAGE.read_text() == operators_page.page(), (
        "run `./dev run python tools/operators_page.py`"
    )


def test_every_standard_operator_is_there() -> None:
    missing = re.findall(r"^\| (\w+) .*not supported\*\* \|$", operators_page.page(), re.MULTILINE)
    assert missing == ["ImageDecoder"]


def test_what_onnx_runtime_runs_on_a_cpu_is_there_or_named_as_left_out() -> None:
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    kernels = {
        (kernel.domain or "ai.onnx", kernel.op_name)
        for kernel in get_all_opkernel_def()
        if kernel.provider == "CPUExecutionProvider"
    }
    standard = {(schema.domain or "ai.onnx", schema.name) for schema in onnx.defs.get_all_schemas()}
    missing = kernels - standard - set(operators_page.lowered())
    assert missing == {("com.microsoft", name) for name in operators_page.LEFT_OUT}
