"""What the drivers share. `python -m tests.exporters.drivers.FRAMEWORK EXPORTER` runs in the
framework's environment, and exports the cases that the cache folder lacks."""

import contextlib
import inspect
import pickle
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from tests.exporters.catalogue import Case, cases_of
from tests.exporters.inputs import Feed, feeds

Original = Callable[[Feed], Any]
Export = Callable[[Case, Callable, Feed], Original]
"""Writes a case's model from its module and an example, and returns what runs the original."""


def export_all(modules: ModuleType, export: Export) -> None:
    warnings.simplefilter("ignore")
    for case in cases_of(sys.argv[1]):
        if case.outcome.exists():
            continue
        print(f"Exporting {case}", file=sys.stderr)
        found = getattr(modules, case.variable)
        case.folder.mkdir(parents=True, exist_ok=True)
        outcome = _outcome(case, found if case.position is None else found[case.position], export)
        unfinished = case.outcome.with_suffix(".part")
        unfinished.write_bytes(pickle.dumps(outcome))
        unfinished.replace(case.outcome)


def _outcome(case: Case, module: Callable, export: Export) -> dict[str, tuple] | str:
    labelled = feeds(list(inspect.signature(module).parameters), case.dynamic)
    try:
        original = export(case, module, labelled["usual"])
        runs = {"usual": (labelled["usual"], _arrays(original(labelled.pop("usual"))))}
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    for label, feed in labelled.items():
        # What the original refuses, such as an image smaller than a window, is no test.
        with contextlib.suppress(Exception):
            runs[label] = (feed, _arrays(original(feed)))
    return runs


def _arrays(results: Any) -> list[np.ndarray]:
    if isinstance(results, (list, tuple)):
        return [array for result in results for array in _arrays(result)]
    return [np.array(results.numpy() if hasattr(results, "numpy") else results)]
