"""Runs a model on two back ends, and names the first node where they part or a NaN arises."""

import argparse
import functools
import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxjit

from .. import inputs, model, report
from ..argument_types import positive_number
from ..bisection import Bisection, Findings, Search, Values, run
from ..progress import Progress

EXAMPLES = (
    "onnxjit verify model.onnx",
    "onnxjit verify model.onnx inputs.npz --tolerance 1e-6",
)

# By the bytes of a real number. Sums in another order stay well within these.
TOLERANCES = {1: 2e-2, 2: 2e-2, 4: 1e-4, 8: 1e-9}

# The interpreter takes some ten seconds for this much, and a speech model has twenty times more.
_MOST_INTERPRETED_FLOPS = 10**10
_PRODUCTS = re.compile("Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN|MoE")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--reference",
        metavar="NAME",
        help="the back end to compare with (default: the interpreter, but for the products of "
        "a large model)",
    )
    parser.add_argument(
        "--tolerance",
        type=positive_number,
        help="relative to a tensor's largest magnitude (default: 1e-4 for float32)",
    )
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    if arguments.model.endswith(".so"):
        raise onnxjit.InvalidInput("a library has only one back end: verify the ONNX file instead")
    options = model.options(arguments)
    with Progress("compiling the model") as progress:
        with onnxjit.ExecutionSession(arguments.model, **options) as session:
            feed = inputs.load(arguments, session)
            progress.title = f"running it on {session.backend}"
            names = [port.name for port in session.outputs]
            outputs = dict(zip(names, session.run(feed), strict=True))
            backends = session.backend, arguments.reference or "interpreter"
            compiled = [] if arguments.reference else _too_slow_to_interpret(session)
            reference = _reference_options(options, backends[1], session, compiled)
        # Only the first load reports.
        tested = options | {"save_device_placement_file": "", "onnx_op_stats": ""}
        locate = _Locator(arguments.model, feed, progress)
        nans = {} if _nans(feed) else _nans(outputs)
        nan_node, nans = locate(Search("seeking the first NaN", [tested], _nans), nans)
    if nans and not arguments.json:
        print(_sentence("the first NaN arises", nan_node, nans), flush=True)

    with progress:
        progress.title = f"running it on {backends[1]}"
        judge = functools.partial(_compare, arguments.tolerance)
        found = judge(outputs, run(arguments.model, reference, feed))
        node, found = locate(Search("seeking where they part", [tested, reference], judge), found)
    pair = " and ".join(backends)
    if arguments.json:
        result = {"backends": backends, "node": node, "differences": found}
        print(report.as_json(result | {"nan_node": nan_node, "nans": nans, "compiled": compiled}))
    elif compiled:
        print(
            f"{', '.join(compiled)} ran compiled but unfused in the reference; "
            "--reference interpreter checks them too, slowly"
        )
    if found:
        raise onnxjit.Error(_sentence(f"{pair} part", node, found))
    if not arguments.json:
        print(f"{pair} agree")


def _too_slow_to_interpret(session: onnxjit.ExecutionSession) -> list[str]:
    is_large = session.backend != "interpreter" and session.stats.flops > _MOST_INTERPRETED_FLOPS
    return [name for name in session.metadata.operators if is_large and _PRODUCTS.search(name)]


def _reference_options(
    options: dict[str, Any], backend: str, session: onnxjit.ExecutionSession, compiled: list[str]
) -> dict[str, Any]:
    """The reference follows no placement, and takes no trade of accuracy for speed."""
    if not compiled:
        return model.unplaced(options, backend)
    interpreted = ",".join(name for name in session.metadata.operators if name not in compiled)
    exact = {"winograd": False, "weights": "f32", "precision": "f32"}
    return model.unplaced(options, "cpu") | exact | {"disabled_ops": interpreted}


class _Locator:
    """Turns what is wrong with the outputs into a node, and what is wrong there."""

    def __init__(self, path: str, feed: Values, progress: Progress) -> None:
        self._path = path
        self._feed = feed
        self._progress = progress

    def __call__(self, search: Search, of_whole: Findings) -> tuple[str | None, Findings]:
        if not of_whole:
            return None, {}
        self._progress.title = search.title
        try:
            from ..segments import Segments
        except ImportError:
            return None, of_whole
        segments = Segments(self._path, self._feed)
        if not segments.nodes:
            return None, of_whole
        folder = os.path.dirname(self._path) or "."
        sides = [x | {"cache": False, "base_dir": x["base_dir"] or folder} for x in search.sides]
        bisection = Bisection(segments, self._feed, search._replace(sides=sides), self._progress)
        return bisection.first_fault(of_whole)


def _sentence(opening: str, node: str | None, findings: Findings) -> str:
    details = "; ".join(f"'{name}' {finding}" for name, finding in findings.items())
    place = f"at {node}" if node else "(install onnx to find the node)"
    return report.printable(f"{opening} {place}: {details}")


def _nans(values: Values) -> Findings:
    counts = {name: _count_nans(value) for name, value in values.items()}
    return {name: f"has NaN in {count} of its elements" for name, count in counts.items() if count}


def _count_nans(value: Any) -> int:
    if isinstance(value, (list, dict)):
        return sum(map(_count_nans, value.values() if isinstance(value, dict) else value))
    return int(np.count_nonzero(value != value))


def _compare(tolerance: float | None, actual: Values, expected: Values) -> Findings:
    return {
        name: difference
        for name in actual
        for difference in _differences(actual[name], expected[name], tolerance)
    }


def _differences(actual: Any, expected: Any, tolerance: float | None) -> Iterator[str]:
    if isinstance(actual, dict) and isinstance(expected, dict) and list(actual) == list(expected):
        actual, expected = np.array([*actual.values()]), np.array([*expected.values()])
        tolerance = tolerance or TOLERANCES[4]
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        for item, expected_item in zip(actual, expected, strict=True):
            yield from _differences(item, expected_item, tolerance)
    elif not (isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray)):
        if actual is not expected:
            yield "has other items"
    elif actual.shape != expected.shape:
        yield f"has shape {list(actual.shape)} against {list(expected.shape)}"
    elif (wrong := _mismatches(actual, expected, tolerance)).any():
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        yield (
            f"differs in {wrong.sum()} of {wrong.size} elements, first at "
            f"{[int(index) for index in place]}: {actual[place]} against {expected[place]}"
        )


def _mismatches(actual: Any, expected: Any, tolerance: float | None) -> Any:
    is_complex = expected.dtype.kind == "c"
    if not is_complex and "float" not in expected.dtype.name:
        return np.asarray(actual != expected)
    tolerance = tolerance or TOLERANCES[expected.itemsize // (2 if is_complex else 1)]
    actual, expected = (x.astype(complex if is_complex else float) for x in (actual, expected))
    scale = np.abs(expected).max(initial=0, where=np.isfinite(expected))
    return ~np.isclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)
