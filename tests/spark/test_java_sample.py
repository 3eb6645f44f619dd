"""samples/spark/ScoreRows.java, under spark-submit."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from tests.bindings.programs import DIGITS, SAMPLES, output_of

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("spark")]


@pytest.fixture
def score_rows(built_jar, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as parquet
    import pyspark

    libraries = f"{built_jar}:{Path(pyspark.__file__).parent}/jars/*"
    classes, sample = tmp_path / "classes", tmp_path / "sample.jar"
    output_of("javac", "-cp", libraries, "-d", classes, SAMPLES / "spark" / "ScoreRows.java")
    output_of("jar", "--create", "--file", sample, "-C", classes, ".")

    def score(columns, name):
        parquet.write_table(pa.table(columns), tmp_path / "in.parquet")
        submit = (Path(sys.executable).with_name("spark-submit"), "--conf=spark.ui.enabled=false")
        program = ("--jars", built_jar, "--class", "ScoreRows", sample)
        output_of(*submit, *program, DIGITS, "in.parquet", name, "out.parquet", cwd=tmp_path)
        return parquet.read_table(tmp_path / "out.parquet").sort_by("id")["scores"].to_pylist()

    return score


def test_scores_rows_and_keeps_nulls(score_rows):
    pixels = np.random.default_rng(1).random((150, 1, 8, 8), np.float32)
    rows = [None, [None] * 64, *pixels.reshape(-1, 64).tolist()]
    null, holed, *scores = score_rows({"id": range(len(rows)), "pixels": rows}, "pixels")
    (expected,) = onnxruntime.InferenceSession(DIGITS).run(None, {"pixels": pixels})
    assert (null, holed) == (None, None)
    assert_allclose(scores, expected, atol=1e-5)


def test_names_a_wrong_column(score_rows):
    with pytest.raises(AssertionError, match="column 'short' has a row of 2 numbers, not 64"):
        score_rows({"id": [0], "short": [[1.0, 2.0]]}, "short")
