"""`onnxjit.spark` on a local Spark, against NumPy and scikit-learn."""

import re

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_allclose
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from tests.bindings.small_models import identity, parse

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("spark")]


@pytest.fixture(scope="module")
def spark(start_spark):
    # Batches so small that every test has several.
    return start_spark("local[1]", {"spark.sql.execution.arrow.maxRecordsPerBatch": "5"})


def model(graph):
    return onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": 25]> model {graph}')


def negation(shape):
    return model(f"(float{shape} x) => (float{shape} y) {{ y = Neg(x) }}")


@pytest.fixture
def scored(spark):
    """The results for the values of a column that is named `given`."""

    def score(model, values, kind, **options):
        frame = spark.createDataFrame([(value,) for value in values], f"given {kind}")
        udf = onnxjit.spark.model_udf(model, batch_size=2, **options)
        return [row[0] for row in frame.select(udf("given")).collect()]

    return score


@pytest.mark.parametrize(
    ("shape", "kind", "values", "expected"),
    [
        ("[n]", "double", [1.5, None, 2.0], [-1.5, None, -2]),
        ("[n, 1]", "int", [1, 2, 3], [[-1], [-2], [-3]]),
        (
            "[n, 2]",
            "array<int>",
            [[1, 2], None, [3, None], [5, 6]],
            [[-1, -2], None, None, [-5, -6]],
        ),
        (
            "[n, 2]",
            "struct<a int, b double>",
            [(1, 2.0), (None, 1.0), None],
            [[-1, -2], None, None],
        ),
        ("[n, k, 2]", "array<int>", [[1, 2, 3, 4], [5, 6]], [[[-1, -2], [-3, -4]], [[-5, -6]]]),
        (
            "[n, h, w]",
            "array<array<int>>",
            [[[1], [2]], [[3, 4]], [[1], None], [[None]], [[5], [6]]],
            [[[-1], [-2]], [[-3, -4]], None, None, [[-5], [-6]]],
        ),
        ("[3, 1]", "array<int>", [[i] for i in range(7)], [[-i] for i in range(7)]),
        ("[n, 2]", "array<int>", [None] * 6 + [[1, 2]], [None] * 6 + [[-1, -2]]),
    ],
)
def test_columns_of_each_form(scored, shape, kind, values, expected):
    assert scored(negation(shape), values, kind) == expected


def test_rows_of_any_length_keep_their_order(scored):
    rng = np.random.default_rng(1)
    rows = [rng.integers(99, size=rng.integers(4)).tolist() for _ in range(40)]
    assert scored(negation("[n, k]"), rows, "array<long>") == [[-x for x in row] for row in rows]


@pytest.mark.parametrize(
    ("number", "kind", "values"),
    [
        (onnx.TensorProto.STRING, "string", ["字😀", "", None]),
        (onnx.TensorProto.BOOL, "boolean", [True, None, False]),
        (onnx.TensorProto.INT64, "long", [2**63 - 1, None, -(2**63)]),
        (onnx.TensorProto.UINT8, "int", [255, 0]),
        (onnx.TensorProto.FLOAT16, "double", [1.5, -np.inf]),
        (onnx.TensorProto.BFLOAT16, "double", [1.5, -256.0]),
    ],
)
def test_element_types(scored, number, kind, values):
    assert scored(identity(number, ["n"]), values, kind) == values


def test_inputs_by_name_and_outputs_as_a_struct(spark):
    rows = [([1, 2, 3], [4, 5, 6]), (None, [1, 1, 1])]
    frame = spark.createDataFrame(rows, "left array<int>, right array<int>")
    both = onnxjit.spark.model_udf(parse("arithmetic"))
    product = onnxjit.spark.model_udf(parse("arithmetic"), "product")
    whole, null = frame.select(both(b="right", a=frame.left), product("left", b="left")).collect()
    assert whole[0].asDict() == {"sum": [5, 7, 9], "product": [4, 10, 18]}
    assert whole[1] == [1, 4, 9]
    assert tuple(null) == (None, None)


def test_a_scikit_learn_classifier_takes_features_or_vectors(spark):
    from pyspark.ml.linalg import Vectors

    features = np.random.default_rng(1).standard_normal((12, 3)).astype(np.float32)
    features[::2, 1] = 0
    classifier = LogisticRegression().fit(features, np.where(features[:, 0] > 0, "yes", "no"))
    rows = [
        (a, b, c, Vectors.dense(a, b, c) if b else Vectors.sparse(3, {0: a, 2: c}))
        for a, b, c in features.tolist()
    ]
    frame = spark.createDataFrame([*rows, (None,) * 4], ["a", "b", "c", "vector"])
    classify = onnxjit.spark.model_udf(to_onnx(classifier, features))

    for column in (classify("a", "b", "c"), classify("vector")):
        *results, null = (row[0] for row in frame.select(column).collect())
        assert null is None
        assert [each.output_label for each in results] == classifier.predict(features).tolist()
        probabilities = [each.output_probability["yes"] for each in results]
        assert_allclose(probabilities, classifier.predict_proba(features)[:, 1], atol=1e-6)


def test_models_of_one_name_travel_with_their_external_data(scored, tmp_path):
    for bias in (10, 20):
        path = tmp_path / f"modèle {bias}" / "model.onnx"
        (path.parent / "poids").mkdir(parents=True)
        biased = model("(float[n] x) => (float[n] y) { y = Add(x, bias) }")
        biased.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([bias]), "bias"))
        location = "poids/" + "é" * 70
        onnx.save(biased, path, save_as_external_data=True, location=location, size_threshold=0)
        assert scored(path, [1.0], "double") == [bias + 1]


@pytest.mark.parametrize(
    ("graph", "kind", "value", "message"),
    [
        (negation("[n, 2]"), "string", "text", "column 'given' holds string, but input 'x' is"),
        (negation("[n, 2]"), "int", 1, "column 'given' holds scalars"),
        (negation("[n, 2]"), "array<int>", [1, 2, 3], "column 'given' has a row of shape [3]"),
        (negation("[n, 2]"), "struct<a int, b string>", (1, "2"), "column 'b' holds string"),
        (negation("[n, h, w]"), "array<array<int>>", [[1], [2, 3]], "'given' has a row whose"),
        (parse("lookup"), "double", 1.5, "column 'given' holds 1.5, but input 'index' is int64"),
        (parse("lookup"), "int", 3, "(with column 'given' as 'index')"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_column_is_named(scored, graph, kind, value, message):
    from pyspark.errors import PythonException

    with pytest.raises(PythonException, match=re.escape(message)):
        scored(graph, [value], kind)


@pytest.mark.usefixtures("spark")
def test_what_the_driver_can_tell_fails_at_once():
    add = onnxjit.spark.model_udf(parse("arithmetic"))
    with pytest.raises(onnxjit.InvalidInput, match="column 'z' is one too many"):
        add("x", "y", "z")
    with pytest.raises(onnxjit.InvalidInput, match="column 'y' is for input 'c', but"):
        add(a="x", c="y")
    with pytest.raises(onnxjit.InvalidInput, match="no column is given for 'b'"):
        add("x")
    with pytest.raises(onnxjit.InvalidInput, match="no output 'total'"):
        onnxjit.spark.model_udf(parse("arithmetic"), "total")
    with pytest.raises(onnxjit.Unsupported, match="input 'trips'"):
        onnxjit.spark.model_udf(parse("spin"))
