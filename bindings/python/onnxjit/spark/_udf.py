"""The driver's side: a model as a function from columns to a column."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql.functions import arrow_udf, struct
from pyspark.sql.pandas.types import from_arrow_type

from .._errors import InvalidInput, Unsupported
from .._loading import Model, Source
from .._records import Port
from .._session import ExecutionSession
from .._tools import dump
from . import _results, _shipping
from ._graph import Graph
from ._scorer import Scorer


def model_udf(
    model: Model,
    outputs: str | Sequence[str] | None = None,
    *,
    batch_size: int = 64,
    spark: SparkSession | None = None,
    **options: Any,
) -> "ModelUdf":
    """Ships a model to the executors, and returns a function that scores columns with it.

    The first axis of each input and output is the row.

    Args:
        model: A path on the driver, the model's bytes, or an `onnx.ModelProto`.
        outputs: The name of the output that is wanted, or several names; by default all. One
            output is a plain column, and several are a struct.
        batch_size: The most rows in one run, which bounds a worker's memory.
        spark: By default the active session.
        **options: Those of `ExecutionSession`. `threads` is by default the task's cores.
    """
    if batch_size < 1:
        raise InvalidInput(f"batch_size must be at least 1, but is {batch_size}")
    # A description needs no machine code, and the driver's CPU may not be the executors'.
    describing: dict[str, Any] = options | {"backend": "interpreter", "cache": False}
    with ExecutionSession(model, **describing) as session:
        inputs, wanted = session.inputs, _chosen(session.outputs, outputs)
        independent = [session.outputs[i] for i in json.loads(dump(model, "rows", **describing))]
    for port in inputs:
        if port.kind != "tensor" or port.shape == []:
            raise Unsupported(f"input '{port.name}' ({port.type}) is no tensor with a row axis")
    result_type = _results.column_type(wanted)
    spark = spark or SparkSession.active()
    source = Source.of(model)
    graph = Graph(source)
    # Executors load a file from the archive, so they cache even a model that is given as bytes.
    archive = _shipping.ship(spark, source, options.pop("base_dir", None))
    mixes_rows = any(port not in independent for port in wanted)
    missing = {port.name: graph.missing_values(port) for port in inputs}
    scorer = Scorer(archive, options, wanted, batch_size, mixes_rows, missing)
    return ModelUdf(inputs, result_type, scorer, graph.is_random())


class ModelUdf:
    """What `model_udf` returns."""

    def __init__(
        self, inputs: list[Port], result_type: pa.DataType, scorer: Scorer, is_random: bool
    ) -> None:
        self._inputs = [port.name for port in inputs]
        self._required = [port.name for port in inputs if not port.optional]
        self._result_type = from_arrow_type(result_type)
        self._scorer = scorer
        self._is_random = is_random

    def __call__(self, /, *columns: Column | str, **named: Column | str) -> Column:
        """Takes a column for each input, by position or by the input's name.

        A model with one input also takes a column for each of its features.
        """
        if len(self._inputs) == 1 and len(columns) > 1:
            columns = (struct(*columns),)
        feed = self._by_input(columns, named)
        scorer, names = self._scorer, {name: _name_of(column) for name, column in feed.items()}

        def onnxjit(*arrays: pa.Array) -> pa.Array:
            return scorer.score(names, arrays)

        udf = arrow_udf(onnxjit, self._result_type)
        # Spark evaluates a deterministic function again for each use of its column.
        return (udf.asNondeterministic() if self._is_random else udf)(*feed.values())

    def _by_input(
        self, columns: Sequence[Column | str], named: Mapping[str, Column | str]
    ) -> dict[str, Column | str]:
        known = f"the model's inputs are {_listed(self._inputs)}"
        if extra := columns[len(self._inputs) :]:
            raise InvalidInput(f"column '{_name_of(extra[0])}' is one too many: {known}")
        feed = dict(zip(self._inputs, columns, strict=False))
        for name, column in named.items():
            if name not in self._inputs or name in feed:
                fault = "which has one already" if name in feed else f"but {known}"
                raise InvalidInput(f"column '{_name_of(column)}' is for input '{name}', {fault}")
            feed[name] = column
        if missing := [name for name in self._required if name not in feed]:
            raise InvalidInput(f"no column is given for {_listed(missing)}: {known}")
        return feed


def _chosen(ports: list[Port], names: str | Sequence[str] | None) -> list[Port]:
    by_name = {port.name: port for port in ports}
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names or by_name))
    for name in names:
        if name not in by_name:
            raise InvalidInput(f"the model has no output '{name}', only {_listed([*by_name])}")
    return [by_name[name] for name in names]


def _name_of(column: Column | str) -> str:
    if isinstance(column, str):
        return column
    return repr(column).removeprefix("Column<'").removesuffix("'>")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)
