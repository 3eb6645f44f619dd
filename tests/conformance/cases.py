"""The cases of ONNX's backend suite. Generating them is slow, so they are kept on disk."""

import functools
import os
import pickle
import re
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from tests.operators.support import assert_same

# ONNX's own runner allows bfloat16 two units in the last place.
BFLOAT16_RTOL = 2**-6

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"

EXCLUSIONS = {
    r"(adagrad|adam|momentum|nesterov_momentum|gradient_of)(_.*)?": "the training domain",
    r"image_decoder_.*": "ImageDecoder, which would take image codecs",
    r"bernoulli.*|training_dropout(_default)?(_mask)?": "expects NumPy's random numbers",
    r"logsoftmax_small_log_probability.*_expanded.*": (
        "the function body's own arithmetic cannot reach the expected value"
    ),
}


class Case(NamedTuple):
    model: onnx.ModelProto
    data_sets: list[tuple[list[Any], list[Any]]]
    """Inputs by position, and the outputs that they give."""
    rtol: float
    atol: float

    def assert_outputs(self, results: list[Any], outputs: list[Any]) -> None:
        for position, (actual, expected) in enumerate(zip(results, outputs, strict=True)):
            is_bfloat16 = isinstance(expected, np.ndarray) and expected.dtype.name == "bfloat16"
            rtol = max(self.rtol, BFLOAT16_RTOL) if is_bfloat16 else self.rtol
            assert_same(actual, expected, rtol, self.atol, f"output {position}")


def names() -> list[str]:
    """The cases that are not excluded, without the "test_" that all begin with."""
    return sorted(name for name in _pickled() if not re.fullmatch("|".join(EXCLUSIONS), name))


def load(name: str) -> Case:
    return Case(*pickle.loads(_pickled()[name]))


@functools.cache
def _pickled() -> dict[str, bytes]:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onnxjit-dev"
    path = folder / f"conformance-onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        cases = {
            name.removeprefix("test_"): pickle.dumps(tuple(case)) for name, case in _generate()
        }
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            pickle.dump(cases, file)
        os.replace(file.name, path)
    return pickle.loads(path.read_bytes())


def _generate() -> Iterator[tuple[str, Case]]:
    from onnx.backend.test import loader

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        nodes = loader.load_model_tests(kind="node")
    for case in nodes:
        data_sets = [(_plain(inputs), _plain(outputs)) for inputs, outputs in case.data_sets]
        yield case.name, Case(case.model, data_sets, case.rtol, case.atol)
    for case in loader.load_model_tests(kind="simple"):
        folder = Path(case.model_dir)
        model = onnx.load(folder / "model.onnx")
        data_sets = [
            (_read(data, "input", model.graph.input), _read(data, "output", model.graph.output))
            for data in sorted(folder.glob("test_data_set_*"))
        ]
        yield case.name, Case(model, data_sets, case.rtol, case.atol)


def _plain(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, dict) else np.asarray(value)


def _read(folder: Path, role: str, ports: Any) -> list[Any]:
    values = []
    for position in range(len(list(folder.glob(f"{role}_*.pb")))):
        content = (folder / f"{role}_{position}.pb").read_bytes()
        if ports[position].type.HasField("sequence_type"):
            values.append(numpy_helper.to_list(onnx.SequenceProto.FromString(content)))
        else:
            values.append(numpy_helper.to_array(onnx.TensorProto.FromString(content)))
    return values
