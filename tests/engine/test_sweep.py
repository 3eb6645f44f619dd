"""The cases of `./dev bench operators`, which are large enough to take every plan."""

import onnx
import onnxjit
import pytest

from bench.operators.cases import select
from bench.operators.measure import mismatch

CASES = {case.name: case for case in select(["all"])}


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.tolerance])
def test_a_case_gives_onnx_runtimes_answer(name, tmp_path):
    model, feed = CASES[name].build()
    onnx.save(model, path := tmp_path / "case.onnx")
    with onnxjit.ExecutionSession(path, cache=False) as session:
        assert mismatch(CASES[name], path, feed, session.run(feed)) is None


def test_every_standard_operator_that_onnx_runtime_runs_has_a_case():
    from onnxruntime.capi._pybind_state import get_all_opkernel_def

    standard = {(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas()}
    theirs = {(kernel.domain, kernel.op_name) for kernel in get_all_opkernel_def()}
    covered = set().union(*(case.operators() for case in CASES.values()))
    assert standard & theirs <= covered
