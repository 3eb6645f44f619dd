"""`onnxjit.spark` on a local Spark, against NumPy and scikit-learn."""

import re
from decimal import Decimal

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_allclose
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression

from tests.bindings.small_models import identity, parse

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("spark")]


@pytest.fixture(scope="module")
def spark(start_spark):
    # Batches so small that every test has several.
    return start_spark("local[1]", {"spark.sql.execution.arrow.maxRecordsPerBatch": "5"})


def model(graph):
    imports = '"": 25, "ai.onnx.ml": 3'
    return onnx.parser.parse_model(f"<ir_version: 11, opset_import: [{imports}]> model {graph}")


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
        (onnx.TensorProto.INT64, "decimal(22, 2)", [Decimal(1234567890123456789), None]),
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


def test_a_decimal_becomes_the_nearest_double(scored):
    texts = ["0.1", "123456.789012345678", "0.000000000000000007", "99999.99999999"]
    results = scored(
        identity(onnx.TensorProto.DOUBLE, ["n"]), map(Decimal, texts), "decimal(38, 18)"
    )
    assert results == [float(text) for text in texts]


def test_a_filter_sees_the_random_numbers_that_are_returned(spark):
    draw = onnxjit.spark.model_udf(
        model("(float[n] x) => (float[n] p) { p = RandomUniformLike(x) }")
    )
    kept = spark.range(100).withColumn("p", draw("id")).filter("p > 0.5").collect()
    assert kept
    assert min(row.p for row in kept) > 0.5


@pytest.mark.parametrize("rows", ["n", "3"])
def test_a_row_is_scored_as_it_is_alone(scored, rows):
    body = "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"
    values = [0.3, 1000.0, 7.0, 0.01]
    quantizing = model(f"(float[{rows}] x) => (float[{rows}] y) {{ {body} }}")
    assert_allclose(scored(quantizing, values, "double"), values, rtol=1e-6)


@pytest.mark.parametrize(
    ("element", "body"),
    [
        (
            "float",
            "y = ai.onnx.ml.Imputer<imputed_value_floats=[7.0], replaced_value_float=nan>(x)",
        ),
        ("int64", "y = ai.onnx.ml.Imputer<imputed_value_int64s=[7], replaced_value_int64=-1>(x)"),
        ("float", "seven = Constant<value_float=7.0>() gap = IsNaN(x) y = Where(gap, seven, x)"),
    ],
)
def test_a_model_that_handles_missing_values_gets_them(scored, element, body):
    imputing = model(f"({element}[n, k] x) => ({element}[n, k] y) {{ {body} }}")
    assert scored(imputing, [[1, None], None, [None, 2]], "array<int>") == [[1, 7], None, [7, 2]]
    assert scored(imputing, [None, 3, None, None], "int") == [[7], [3], [7], [7]]


def test_only_the_features_that_are_imputed_may_be_null(spark, scored):
    features = np.float32([[1, 10, 100], [3, 30, 300]])
    steps = make_column_transformer((SimpleImputer(), [0, 2]), ("passthrough", [1])).fit(features)
    imputing = to_onnx(steps, features)
    rows = [(None, 5.0, None), (4.0, None, 6.0), (4.0, 5.0, 6.0)]
    expected = [[2, 200, 5], None, [4, 6, 5]]
    frame = spark.createDataFrame(rows, "a double, b double, c double")
    column = onnxjit.spark.model_udf(imputing)("a", "b", "c")
    assert [row[0] for row in frame.select(column).collect()] == expected
    assert scored(imputing, map(list, rows), "array<double>") == expected


def test_features_may_be_named_like_the_fields_of_a_vector(spark):
    names = ["type", "size", "indices", "values"]
    column = onnxjit.spark.model_udf(negation("[n, 4]"))(*names)
    assert spark.createDataFrame([(1, 2, 3, 4)], names).select(column).first()[0] == [
        -1,
        -2,
        -3,
        -4,
    ]


def test_sparse_vectors_take_the_memory_of_a_batch(spark):
    from pyspark.ml.linalg import Vectors
    from pyspark.sql.functions import arrow_udf

    @arrow_udf("long")
    def peak_kilobytes(scores):
        """Of the worker that made the scores: Spark runs a chain of UDFs in one."""
        import pyarrow as pa

        with open("/proc/self/status") as status:
            return pa.array([int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])] * len(scores))

    size, setting = 2**18, "spark.sql.execution.arrow.maxRecordsPerBatch"
    rows = [(Vectors.sparse(size, {i: 1.0, size - 1: float(i)}),) for i in range(500)]
    total = '(float[n, k] x) => (float[n] y) { y = Einsum<equation="ij->i">(x) }'
    column = onnxjit.spark.model_udf(model(total), batch_size=4)("vector")

    before = spark.conf.get(setting)
    spark.conf.set(setting, "1000")
    try:
        frame = spark.createDataFrame(rows, ["vector"])
        results = frame.select(column).collect()
        peak = frame.select(peak_kilobytes(column)).first()[0]
    finally:
        spark.conf.set(setting, before)
    assert [row[0] for row in results] == [1 + i for i in range(500)]
    assert peak * 1024 < len(rows) * size * 4, "all the rows were dense at once"


@pytest.mark.parametrize("options", [{}, {"cache": False}, {"flags": "--no-cache"}], ids=str)
def test_a_model_given_as_bytes_is_cached_unless_that_is_turned_off(scored, tmp_path, options):
    content = negation("[n]").SerializeToString()
    assert scored(content, [1.0], "double", cache_dir=str(tmp_path), **options) == [-1]
    assert any(path.is_file() for path in tmp_path.rglob("*")) == (not options)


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
        (parse("lookup"), "decimal(20, 19)", Decimal("1.0000000000000000001"), "holds 1.0000"),
        (parse("lookup"), "decimal(20, 0)", Decimal(2**63), f"holds {2**63}, but input 'index'"),
        (identity(onnx.TensorProto.FLOAT16, ["n"]), "int", 70000, "holds 70000, but input"),
        (negation("[n]"), "double", 1e39, "column 'given' holds 1e+39, but input 'x' is float32"),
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
