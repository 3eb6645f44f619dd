"""Runs a model on two back ends, and names the first node where they part."""

import argparse
import bisect
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxjit

from .. import inputs, model, report
from ..argument_types import positive_number

EXAMPLES = (
    "onnxjit verify model.onnx",
    "onnxjit verify model.onnx inputs.npz --tolerance 1e-6",
)

# By the bytes of a real number. Sums in another order stay well within these.
TOLERANCES = {1: 2e-2, 2: 2e-2, 4: 1e-4, 8: 1e-9}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--reference",
        default="interpreter",
        metavar="NAME",
        help="the back end to compare with (default: interpreter)",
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
    with model.load(arguments) as session:
        feed = inputs.load(arguments, session)
    backends = session.backend, arguments.reference

    def differences(source: Any) -> dict[str, str]:
        results = []
        # Only the first load reports, and the reference follows no placement.
        quiet = options | {"save_device_placement_file": "", "onnx_op_stats": ""}
        for settings in (quiet, model.unplaced(options, arguments.reference)):
            with onnxjit.ExecutionSession(source, **settings) as trial:
                results.append(trial.run(feed))
        return {
            port.name: difference
            for port, *pair in zip(trial.outputs, *results, strict=True)
            for difference in _differences(pair[0], pair[1], arguments.tolerance)
        }

    found, node = differences(arguments.model), None
    if found:
        options["cache"] = False
        options["base_dir"] = options["base_dir"] or os.path.dirname(arguments.model) or "."
        node, found = _first_to_differ(arguments.model, differences) or (None, found)
    if arguments.json:
        print(report.as_json({"backends": backends, "node": node, "differences": found}))
    pair = " and ".join(backends)
    if found:
        details = "; ".join(f"'{name}' {difference}" for name, difference in found.items())
        place = f"at {node}" if node else "(install onnx to find the node)"
        raise onnxjit.Error(report.printable(f"{pair} part {place}: {details}"))
    if not arguments.json:
        print(f"{pair} agree")


def _first_to_differ(path: str, differences: Any) -> tuple[str, dict[str, str]] | None:
    try:
        from ..prefixes import Prefixes
    except ImportError:
        return None
    prefixes = Prefixes(path)
    if not prefixes.nodes:
        return None
    found: dict[int, dict[str, str]] = {}

    def differs(last: int) -> bool:
        found[last] = differences(prefixes.through(last))
        return bool(found[last])

    # The whole model is known to differ, so the last node needs no trial to be blamed.
    first = bisect.bisect_left(range(len(prefixes.nodes) - 1), True, key=differs)
    return prefixes.describe(first), found.get(first) or differences(path)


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
