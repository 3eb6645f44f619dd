"""The operators of ai.onnx.ml, one by one."""

from typing import Any

import numpy as np
import onnxjit
import pytest
from onnx import helper, numpy_helper

from tests.operators.support import (
    check,
    check_fails,
    node_model,
    onnx_runtime,
    random,
    text_model,
)

X = random(5, 3)
WORDS = np.array([["b", "c"], ["a", "z"]], object)
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]


def ml(operator: str, *operands: Any, opset: int = 3, **attributes: Any) -> Any:
    return node_model(f"ai.onnx.ml.{operator}", *operands, opset=opset, **attributes)


@pytest.mark.parametrize(
    "model",
    [
        ml("ArrayFeatureExtractor", WORDS[0], [[1], [0], [1]]),
        ml("CategoryMapper", WORDS, cats_strings=["a", "b"], cats_int64s=[7, 3]),
        ml("CategoryMapper", [3, 4], cats_strings=["a", "b"], cats_int64s=[7, 3]),
        ml("FeatureVectorizer", X, X[:, :1], inputdimensions=[2, 3]),
        ml("Imputer", [[0, 4], [4, 1]], imputed_value_int64s=[8, 9], replaced_value_int64=4),
        ml("LabelEncoder", WORDS, opset=1, classes_strings=["c", "a"]),
        ml("LabelEncoder", [1, 2], opset=1, classes_strings=["c", "a"]),
        ml("LabelEncoder", np.float32([np.nan]), opset=4, keys_floats=[np.nan], values_int64s=[4]),
        ml("LabelEncoder", np.arange(99), keys_int64s=range(90, 0, -7), values_int64s=range(13)),
        ml("LinearRegressor", X, coefficients=[1.0, 2, 3, 4, 5, 6], targets=2),
        ml("Normalizer", np.float32([[0, 0], [3, -4]]), norm="L2"),
        ml("Normalizer", X, norm="L1"),
        ml("Normalizer", abs(X), norm="MAX"),
        ml("OneHotEncoder", WORDS, cats_strings=["a", "b", "c"]),
        ml("OneHotEncoder", np.float32([1, 5]), cats_int64s=[5, 2]),
        ml("Scaler", np.int32([[1, 2]]), offset=[0.5, 1], scale=[2.0, 3]),
        ml("ZipMap", X, classlabels_strings=["a", "b", "c"]),
    ],
    ids=lambda model: model[0].graph.name,
)
def test_like_onnx_runtime(model: Any) -> None:
    check(*model, onnx_runtime)


def test_a_lone_label_is_for_positive_scores() -> None:
    options = {"coefficients": [1.0, 2, 3], "intercepts": [0.5], "classlabels_ints": [1]}
    check(*ml("LinearClassifier", X, outputs=2, **options))


def test_an_unknown_category_may_be_a_fault() -> None:
    check_fails(*ml("OneHotEncoder", WORDS, cats_strings=["a"], zeros=0), "none of the categories")


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("DictVectorizer <int64_vocabulary = [2, 9, 0]>", np.float32([[1.5, 0, 4]])),
        ("CastMap", np.float32([[4, 1.5, 3]])),
        ('CastMap <cast_to = "TO_INT64", map_form = "SPARSE", max_map = 3>', np.array([[4, 0, 1]])),
    ],
)
def test_maps_become_rows(node: str, expected: np.ndarray) -> None:
    model = text_model(f"g (map(int64, float) x) => (float[] y) {{ y = ai.onnx.ml.{node} (x) }}")
    model.graph.output[0].ClearField("type")
    check(model, {"x": {7: 3.0, 2: 1.5, 0: 4.0}}, expected)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms(transform: str) -> None:
    x = np.float32([[0.2, 0, 0.7], [0.9, 0.4, 0.1]])
    options = {"classlabels_ints": [4, 5, 6], "intercepts": [0.0] * 3, "post_transform": transform}
    model = ml("LinearClassifier", x, outputs=2, coefficients=np.eye(3).ravel(), **options)
    check(*model, onnx_runtime, forms=["symbolic"])


def stump(x: np.ndarray, **changes: Any) -> Any:
    """One split of feature 0, which scores 1 if it is true and otherwise 2."""
    attributes = {
        "n_targets": 1,
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values_as_tensor": numpy_helper.from_array(np.array([0.1, 0, 0])),
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    return ml("TreeEnsembleRegressor", x.reshape(-1, 1), **attributes | changes)


@pytest.mark.parametrize("missing", [0, 1])
def test_thresholds_keep_their_precision(missing: int) -> None:
    option = {"nodes_missing_value_tracks_true": [missing, 0, 0]}
    expected = np.float32([[1], [2], [2 - missing]])
    check(*stump(np.array([0.1, 0.1 + 1e-9, np.nan]), **option), expected)
    check(*stump(np.float32([0.099999994, 0.1, np.nan]), **option), expected)


def test_one_target_is_transformed_too() -> None:
    model = stump(np.float32([0]), target_weights=[10.0, 0.0], post_transform="LOGISTIC")
    check(*model, np.float32([[0.9999546]]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_falsenodeids": [3, 0, 0]}, "no node 3"),
        ({"nodes_featureids": [1, 0, 0]}, "feature 1"),
        ({"nodes_featureids": [0]}, "3 values"),
        ({"target_ids": [0, 1]}, "target 1"),
    ],
)
def test_broken_trees_are_refused(changes: dict[str, Any], message: str) -> None:
    errors = onnxjit.InvalidModel, onnxjit.InvalidInput
    check_fails(*stump(np.float32([0]), **changes), message, errors)


def random_forest(x: np.ndarray, aggregate: int) -> Any:
    """Eleven deep trees with every kind of split, whose thresholds are values that `x` takes."""
    generator = np.random.default_rng(aggregate)
    trees, splits, leaves = 11, 30, 40
    count = trees * splits
    modes = generator.integers(0, 7, count, np.uint8)
    sets = [[*generator.choice([-2, -1, 1, 2, 3], 3), np.nan] for mode in modes if mode == 6]
    attributes = {
        "nodes_modes": numpy_helper.from_array(modes),
        "nodes_splits": numpy_helper.from_array(generator.integers(-2, 3, count).astype(x.dtype)),
        "nodes_featureids": generator.integers(0, x.shape[1], count),
        "nodes_missing_value_tracks_true": generator.integers(0, 2, count),
        "membership_values": numpy_helper.from_array(np.array(sets, x.dtype).ravel()),
        "leaf_targetids": np.arange(leaves) % 2,
        "leaf_weights": numpy_helper.from_array(random(leaves, dtype=x.dtype)),
        "tree_roots": range(0, count, splits),
    }
    # Each split leads to a leaf on one side and to the next split on the other.
    goes_on = generator.integers(0, 2, count)
    for side, continues in (("true", goes_on), ("false", 1 - goes_on)):
        is_leaf = (continues == 0) | (np.arange(count) % splits == splits - 1)
        leaf = (generator.integers(0, leaves // 2, count) * 2) + (side == "true")
        attributes[f"nodes_{side}leafs"] = is_leaf.astype(int)
        attributes[f"nodes_{side}nodeids"] = np.where(is_leaf, leaf, np.arange(count) + 1)
    return ml("TreeEnsemble", x, opset=5, n_targets=2, aggregate_function=aggregate, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("aggregate", range(4))
def test_every_kind_of_split(aggregate: int, dtype: type) -> None:
    values = [-np.inf, -2, -1, -0.0, 0, 0.5, 1, 2, np.inf, np.nan]
    x = np.random.default_rng(0).choice(values, (67, 20)).astype(dtype)
    check(*random_forest(x, aggregate), forms=["symbolic"])


@pytest.mark.threaded
def test_scores_do_not_depend_on_threads_or_batch() -> None:
    x = random(4001, 20, dtype=np.float64)
    model, _ = random_forest(x, 1)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x0", 11, ["rows", 20]))
    with onnxjit.ExecutionSession(model, threads=1, cache=False) as session:
        (expected,) = session.run(x)
        np.testing.assert_array_equal(session.run(x[:3])[0], expected[:3])
        assert session.run(x[:0])[0].shape == (0, 2)
    with onnxjit.ExecutionSession(model, threads=2, cache=False) as session:
        np.testing.assert_array_equal(session.run(x)[0], expected)


@pytest.mark.parametrize(("targets", "votes"), [(1, 1), (3, 3), (20, 1), (20, 2)])
def test_hundreds_of_trees_vote_for_some_of_the_targets(targets: int, votes: int) -> None:
    trees, nodes, splits = 300, 7, 3
    generator = np.random.default_rng(targets)
    ids, owners = np.tile(np.arange(nodes), trees), np.repeat(np.arange(trees), nodes)
    is_leaf = ids >= splits
    voters = np.repeat(np.flatnonzero(is_leaf), votes)
    attributes = {
        "nodes_treeids": owners,
        "nodes_nodeids": ids,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        "nodes_featureids": generator.integers(0, 5, ids.size),
        "nodes_values": generator.normal(size=ids.size),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * ids + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * ids + 2),
        "target_treeids": owners[voters],
        "target_nodeids": ids[voters],
        "target_ids": np.arange(voters.size) % targets,
        "target_weights": generator.normal(size=voters.size),
    }
    model = ml("TreeEnsembleRegressor", random(75, 5), opset=3, n_targets=targets, **attributes)
    check(*model, onnx_runtime, forms=["inputs", "symbolic"], atol=1e-4)
