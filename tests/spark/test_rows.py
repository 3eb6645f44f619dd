"""Which outputs `dump(model, "rows")` lets the UDF batch. These need no Spark."""

import json
from pathlib import Path

import numpy as np
import onnxjit
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.operators.support import random, with_weights

WEIGHTS = {
    "square": random(4, 4),
    "table": random(9, 4),
    "gates": random(1, 16, 4),
    "zero": np.int64(0),
    "one": np.int64(1),
    "first": np.int64([0]),
    "second": np.int64([1]),
    "third": np.int64([2]),
    "back": np.int64([-1]),
    "far": np.int64([-99]),
    "flat": np.int64([-1, 4]),
    "split": np.int64([-1, 2, 2]),
}
COUNT = "shape = Shape(x) count = Gather(shape, zero)"


def independent(model):
    return json.loads(onnxjit.dump(model, "rows"))


def model_of(inputs, body):
    return with_weights(f"g ({inputs}) => (y) {{ {body} }}", **WEIGHTS)


@pytest.mark.parametrize("rows", ["n", "4"])
@pytest.mark.parametrize(
    "body",
    [
        "p = MatMul(x, square) y = Softmax(p)",
        "y = Add(x, other)",
        "y = Concat<axis=1>(x, other)",
        "y = ReduceMean(x, second)",
        "t = Transpose(x) p = MatMul(square, t) y = Transpose(p)",
        "h = Reshape(x, split) t = Transpose<perm=[0, 2, 1]>(h) y = MatMul(h, t)",
        "y = CumSum(x, one)",
        "y, i = TopK(x, third)",
        "i = ArgMax<axis=1>(x) y = Gather(table, i)",
        "s = Unsqueeze(x, first) a, h = LSTM<hidden_size=4>(s, gates, gates) y = Squeeze(h, first)",
        "y = Cast<to=8>(x)",
    ],
)
def test_rows_that_stay_apart(rows, body):
    assert independent(model_of(f"float[{rows}, 4] x, float[{rows}, 4] other", body)) == [0]


@pytest.mark.parametrize("rows", ["n", "4"])
@pytest.mark.parametrize(
    "body",
    [
        "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)",
        "m = ReduceMean(x, first) y = Sub(x, m)",
        "m = ReduceMax(x) y = Div(x, m)",
        "y = Softmax<axis=0>(x)",
        "y = CumSum(x, zero)",
        "y = Slice(x, back, far, first, back)",
        "f = Gather(x, zero) y = Add(x, f)",
        "t = Transpose(x) y = MatMul(x, t)",
        "t = Transpose(x) y = Reshape(t, flat)",
        "y = Trilu(x)",
        "k = Shape<end=1>(x) y, i = TopK<axis=0>(x, k)",
        "s = Unsqueeze(x, second) y = LSTM<hidden_size=4>(s, gates, gates)",
        f"{COUNT} i = Range(zero, count, one) p = Gather(table, i) y = Add(x, p)",
        "i = ArgMax<axis=1, keepdims=0>(x) y = Gather(x, i)",
        "r = RandomUniformLike(x) y = Add(x, r)",
    ],
)
def test_rows_that_mix(rows, body):
    assert independent(model_of(f"float[{rows}, 4] x", body)) == []


def test_the_size_of_the_batch_is_not_a_rows_own():
    body = f"{COUNT} size = Cast<to=1>(count) y = Div(x, size)"
    assert independent(model_of("float[n, 4] x", body)) == []


@pytest.mark.parametrize("order", ["0, 1, 2", "1, 0, 2"])
def test_rows_may_be_merged_with_another_axis(order):
    body = f"""t = Transpose<perm=[{order}]>(x) shape = Shape(t) f = Reshape(t, flat)
        p = MatMul(f, square) r = Reshape(p, shape) y = Transpose<perm=[{order}]>(r)"""
    assert independent(model_of("float[n, length, 4] x", body)) == [0]


@pytest.mark.parametrize(
    ("step", "outputs"),
    [
        ("next = Add(state, x) on = Identity(go)", [0, 1]),
        ("m = ReduceMax(state) s = Add(x, m) next = Identity(s) on = Identity(go)", []),
        ("next = Add(state, x) m = ReduceMax<keepdims=0>(x) on = Cast<to=9>(m)", []),
    ],
    ids=["apart", "mixed from the second trip", "ended by any row"],
)
def test_a_loop(step, outputs):
    graph = f"""g (float[n, 4] x) => (y, stacked) {{
        shape = Shape(x) start = ConstantOfShape(shape) three = Constant<value_int=3>()
        y, all = Loop(three, "", start) <body = b (int64 i, bool go, state) => (on, next, kept) {{
            {step} kept = Neg(state)
        }}>
        stacked = Transpose<perm=[1, 0, 2]>(all)
    }}"""
    assert independent(with_weights(graph)) == outputs


def test_each_output_has_its_own_answer():
    graph = "g (float[n] x) => (a, b) { a = Softmax(x) b = Neg(x) }"
    assert independent(with_weights(graph)) == [1]


def test_the_digits_sample_is_batched():
    assert independent(Path(__file__).parents[2] / "samples/digits/digits.onnx") == [0]


@pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")
@pytest.mark.parametrize(
    "classifier", [LogisticRegression(), RandomForestClassifier(3), SVC(), KNeighborsClassifier(2)]
)
def test_scikit_learn_pipelines_are_batched(classifier):
    features = random(30, 4)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), classifier)
    pipeline.fit(features, np.array(["a", "b", "c"] * 10))
    assert independent(to_onnx(pipeline, features)) == [0, 1]
