"""A million rows on two executor processes."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("spark")]

ROWS = 1_000_000
PARTITIONS = 8
MIDDLE_OF_A_PARTITION = (ROWS + ROWS // PARTITIONS) // 2
DIVISORS = (3, 7, 11, 101, 997, 7919)
COMPILING = "the model has to be compiled"


def perceptron():
    model = onnx.parser.parse_model("""
        <ir_version: 11, opset_import: ["": 25]>
        perceptron (float[rows, 6] x) => (float[rows, 2] y) {
            sums = MatMul(x, first)
            hidden = Tanh(sums)
            y = MatMul(hidden, second)
        }""")
    rng = np.random.default_rng(1)
    for name, shape in {"first": (6, 32), "second": (32, 2)}.items():
        weights = rng.normal(0, 0.01, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


def noting_executors(folder: Path, doomed_row: int | None):
    """A UDF that passes row numbers on. At the doomed row it kills its own executor, once."""
    import pyarrow as pa
    from pyspark.sql.functions import arrow_udf

    def pass_on(rows: pa.Array) -> pa.Array:
        # A worker's parent is Spark's Python daemon, whose parent is the executor.
        executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
        assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
        (folder / f"executor-{executor}").touch()
        if doomed_row in rows.to_numpy() and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(executor, signal.SIGKILL)
        return rows

    return arrow_udf(pass_on, "long")


@pytest.mark.parametrize("doomed_row", [None, MIDDLE_OF_A_PARTITION], ids=["calm", "one_killed"])
def test_scores_as_one_process_does_with_one_compile(start_spark, tmp_path, doomed_row):
    from pyspark.find_spark_home import _find_spark_home

    settings = {
        "spark.executorEnv.ONNXJIT_LOG_LEVEL": "debug",
        "spark.executorEnv.ONNXJIT_CACHE_DIR": str(tmp_path / "cache"),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "10min",
        "spark.cores.max": "2",
    }
    spark = start_spark("local-cluster[2,1,1024]", settings)
    frame = spark.range(ROWS, numPartitions=PARTITIONS)
    score = onnxjit.spark.model_udf(perceptron())
    scores = score(*(frame.id % divisor for divisor in DIVISORS))
    rows = noting_executors(tmp_path, doomed_row)(frame.id)
    table = frame.select(rows.alias("id"), scores.alias("y")).toArrow()

    work = Path(_find_spark_home(), "work", spark.sparkContext.applicationId)
    spark.stop()
    logs = "".join(log.read_text() for log in work.glob("*/stderr"))
    shutil.rmtree(work)

    features = (np.arange(ROWS)[:, None] % DIVISORS).astype(np.float32)
    (expected,) = onnxjit.ExecutionSession(perceptron(), cache=False).run(features)
    assert_array_equal(table["id"], np.arange(ROWS))
    assert_array_equal(table["y"].combine_chunks().flatten(), expected.ravel())
    assert logs.count(COMPILING) == 1
    assert len([*tmp_path.glob("executor-*")]) >= 2
    assert (tmp_path / "killed").exists() == (doomed_row is not None)
