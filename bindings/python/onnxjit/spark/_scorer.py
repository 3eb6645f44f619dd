"""The executors' side: runs a model on batches of Arrow columns."""

import functools
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import TaskContext

from .._errors import Error, Unsupported
from .._records import Port
from .._session import ExecutionSession
from . import _results, _shipping
from ._columns import InputColumn, MissingValues, Rows

# Enough for the models of one query, while a notebook's earlier ones are let go.
_SESSIONS_KEPT = 8


@dataclass(frozen=True)
class Scorer:
    """All that a task needs to know, which Spark pickles."""

    archive: str
    options: dict[str, Any]
    outputs: list[Port]
    batch_size: int
    mixes_rows: bool
    """Whether a row's results may depend on the others in its run."""
    missing: dict[str, MissingValues | None]
    """By input."""

    def score(self, names: Mapping[str, str], arrays: Sequence[pa.Array]) -> pa.Array:
        """`names` has the name of each array's column, by the input that it feeds."""
        session = _session(self.archive, pickle.dumps(self.options), TaskContext.get().cpus())
        ports = {port.name: port for port in session.inputs}
        columns = [
            InputColumn(array, name, ports[input_name], self.missing[input_name])
            for (input_name, name), array in zip(names.items(), arrays, strict=True)
        ]
        groups = _rows_of_equal_shapes(columns)
        runs = [results for rows in groups for results in self._run(session, columns, rows)]
        scored = _results.to_column(self.outputs, runs)

        places = np.full(len(arrays[0]), -1)
        if groups:
            places[np.concatenate(groups)] = np.arange(len(scored))
        return scored.take(pa.array(places, mask=places < 0))

    def _run(
        self, session: ExecutionSession, columns: list[InputColumn], rows: Rows
    ) -> Iterator[list[Any]]:
        """Only a batch of rows is made into tensors at a time, since sparse ones grow vastly."""
        fixed = _fixed_batch_size(columns)
        step = 1 if self.mixes_rows else fixed or self.batch_size
        batch_size = max(self.batch_size // step, 1) * step
        for first in range(0, len(rows), batch_size):
            batch = rows[first : first + batch_size]
            tensors = {column.port.name: column.tensor(batch) for column in columns}
            for start in range(0, len(batch), step):
                count = min(step, len(batch) - start)
                size = fixed or count
                feed = {
                    name: _padded(x[start : start + count], size) for name, x in tensors.items()
                }
                yield [result[:count] for result in self._results(session, columns, feed, size)]

    def _results(
        self, session: ExecutionSession, columns: list[InputColumn], feed: dict[str, Any], size: int
    ) -> list[Any]:
        wanted = [port.name for port in self.outputs]
        try:
            results = session.run(feed, wanted)
        except Error as error:
            fed = ", ".join(f"column '{each.name}' as '{each.port.name}'" for each in columns)
            raise type(error)(f"{error} (with {fed})") from None
        for name, result in zip(wanted, results, strict=True):
            if getattr(result, "ndim", 1) == 0 or len(result) != size:
                raise Unsupported(f"output '{name}' does not have a row for each of {size}")
        return results


@functools.lru_cache(_SESSIONS_KEPT)
def _session(archive: str, pickled_options: bytes, cores: int) -> ExecutionSession:
    """Spark reuses a worker for task after task. Those of a machine share the disk cache."""
    model, data = _shipping.unpacked(archive)
    options = {"threads": cores} | pickle.loads(pickled_options)
    return ExecutionSession(model, base_dir=data, **options)


def _rows_of_equal_shapes(columns: list[InputColumn]) -> list[Rows]:
    """The whole rows, in groups that each stack into tensors."""
    rows = np.flatnonzero(np.logical_and.reduce([column.is_whole for column in columns]))
    if len(rows) == 0:
        return []
    shapes = np.hstack([column.shapes[rows] for column in columns])
    if (shapes == shapes[0]).all():
        return [rows]
    _, group, sizes = np.unique(shapes, axis=0, return_inverse=True, return_counts=True)
    return np.split(rows[np.argsort(group.ravel(), kind="stable")], np.cumsum(sizes)[:-1])


def _fixed_batch_size(columns: list[InputColumn]) -> int | None:
    sizes = (column.port.shape[0] for column in columns if column.port.shape)
    return next((size for size in sizes if isinstance(size, int)), None)


def _padded(tensor: NDArray[Any], size: int) -> NDArray[Any]:
    """`size` rows. Where they run out, the last is repeated."""
    return tensor if len(tensor) == size else tensor.take(range(size), axis=0, mode="clip")
