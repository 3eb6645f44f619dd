"""Small modules, written out by their frameworks' exporters, give what the originals give."""

import copy
import os
import pickle
import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnx
import onnxjit
import pytest

from bench.zoo.environments import PYTORCH, TENSORFLOW, Environment
from bench.zoo.folders import CHECKOUT
from tests.exporters.catalogue import EXPORTERS, Case, cases_of
from tests.operators.support import BACKENDS, onnx_runtime, reference

pytestmark = pytest.mark.full

PADDLE = Environment(
    "paddle-exporters",
    packages=("paddlepaddle==3.3.1", "paddle2onnx==2.1.0", "packaging", "setuptools"),
)
ENVIRONMENTS = {"pytorch": PYTORCH, "tensorflow": TENSORFLOW, "paddle": PADDLE}

# Of each element, and of the largest finite one in its tensor.
TOLERANCE = 1e-4
# Each exporter lacks some operators. Below this share, the fault is in its driver.
LEAST_EXPORTED = 0.75
# ONNX leaves open what these make of NaN, or of an infinity with a weight of zero, and the
# frameworks differ among themselves.
FINITE_ONLY = re.compile("max_pool|roi_|interpolate|resize|grid_sample|nms|stft|local_response")


@cache
def export_missing(exporter: str) -> None:
    if all(case.outcome.exists() for case in cases_of(exporter)):
        return
    framework = EXPORTERS[exporter]
    python = ENVIRONMENTS[framework].interpreter() if framework in ENVIRONMENTS else sys.executable
    command = [python, "-m", f"tests.exporters.drivers.{framework}", exporter]
    subprocess.run(command, cwd=CHECKOUT, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=False)


def outcome_of(case: Case) -> dict[str, tuple] | str:
    export_missing(case.exporter)
    assert case.outcome.exists(), "the export ended before it came to this module"
    return pickle.loads(case.outcome.read_bytes())


def arrays_in(results: Any) -> list[np.ndarray]:
    """The tensors among the outputs and their sequences. A classifier's maps make one."""
    if not isinstance(results, list):
        return [np.asarray(results)]
    if results and isinstance(results[0], dict):
        return [np.array([[row[label] for label in sorted(row)] for row in results])]
    return [array for result in results for array in arrays_in(result)]


def agreement(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if ours.dtype.kind != "f" or theirs.dtype.kind not in "fiub":
        return np.asarray(ours == theirs)
    scale = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0.01)
    return np.asarray(np.isclose(ours, theirs, TOLERANCE, TOLERANCE * scale, equal_nan=True))


def difference(actual: list[np.ndarray], *oracles: list[np.ndarray]) -> str | None:
    """Describes the first output that has an element on which no oracle agrees with it."""
    for position, ours in enumerate(actual):
        rivals = [oracle[position] for oracle in oracles if len(oracle) == len(actual)]
        fitting = [theirs for theirs in rivals if theirs.shape == ours.shape]
        if not fitting:
            return f"shapes {[x.shape for x in actual]}, not {[x.shape for x in oracles[-1]]}"
        wrong = ~np.any([agreement(ours, theirs) for theirs in fitting], axis=0)
        if wrong.any():
            return f"output {position} has {ours[wrong][:5]}, not {fitting[-1][wrong][:5]}"
    return None if actual or not oracles[0] else "there are no outputs"


def results_of(runtime: Callable, model: onnx.ModelProto, feed: dict) -> list[np.ndarray] | None:
    model = copy.deepcopy(model)
    for node in model.graph.node:
        if node.op_type == "StringNormalizer":  # The default, en_US, is seldom installed.
            node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    try:
        return arrays_in(runtime(model, feed))
    except Exception:  # Their errors have no other common base.
        return None


def is_empty(results: list[np.ndarray]) -> bool:
    return not any(x.size for x in results)


def judge(model: onnx.ModelProto, feed: dict, original: list, ours: list | Exception) -> str | None:
    """What is wrong with our results, or with our refusal."""
    refuses = isinstance(ours, Exception)
    fault = str(ours) if refuses else difference(ours, original)
    if fault is None:
        return None
    name, theirs = "ONNX Runtime", results_of(onnx_runtime, model, feed)
    if theirs is None and (refuses or is_empty(ours) or is_empty(original)):
        warnings.warn("ONNX Runtime refuses the file or the feed", stacklevel=1)
        return None
    if theirs is None:
        name, theirs = "ONNX's reference", results_of(reference, model, feed)
    if theirs is None or difference(theirs, original) is None:
        return fault
    # The exporter changed the module's meaning, so the file's stands in for the original's.
    warnings.warn(f"{name} differs from the original too", stacklevel=1)
    fault = fault if refuses else difference(ours, original, theirs)
    return fault and f"{fault} (against {name})"


def by_exporter(exporter: str, value: Any) -> Any:
    """A parameter whose test runs in the one process that exports for it."""
    return pytest.param(value, id=str(value), marks=pytest.mark.xdist_group(EXPORTERS[exporter]))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "case", [by_exporter(exporter, case) for exporter in EXPORTERS for case in cases_of(exporter)]
)
def test_module(case: Case, backend: str) -> None:
    runs = outcome_of(case)
    if isinstance(runs, str):
        pytest.skip(f"the exporter refuses it: {runs[:200]}")
    model = onnx.load(case.model)
    names = {port.name for port in model.graph.input}
    load = cache(lambda: onnxjit.ExecutionSession(case.model, backend=backend, cache=False))
    faults = []
    for label, (inputs, original) in runs.items():
        if label == "not finite" and FINITE_ONLY.search(case.name):
            continue
        feed = {name: value for name, value in inputs.items() if name in names}
        try:
            ours = arrays_in(load().run(feed))
        except onnxjit.Error as error:
            ours = error
        if fault := judge(model, feed, original, ours):
            faults.append(f"{label}: {fault}")
    assert not faults, "\n".join([str(case.model), *faults])


@pytest.mark.parametrize("exporter", [by_exporter(name, name) for name in EXPORTERS])
def test_most_modules_are_exported(exporter: str) -> None:
    exported = [isinstance(outcome_of(case), dict) for case in cases_of(exporter)]
    assert np.mean(exported) >= LEAST_EXPORTED
