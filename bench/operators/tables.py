"""Strings, and the operators of classical machine learning."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto
from onnx.numpy_helper import from_array

from bench.operators.terms import Case, Operand, fed, indices, ml, op

WORDS = [f"word{number}" for number in range(1000)]


def words(*shape: int, distinct: int = 1000) -> Operand:
    return fed(*shape, dtype="str", within=(0, distinct))


def numbers(count: int) -> list[float]:
    return [float(number) for number in np.random.default_rng(count).normal(0, 0.2, count)]


def strings() -> Iterator[Case]:
    x = words(10_000)
    yield Case("Identity of strings", op.Identity(words(10_000, distinct=10**9)))
    yield Case("Identity of many strings", op.Identity(words(300_000, distinct=10**9)))
    yield Case("Equal of strings", op.Equal(x, words(10_000)))
    yield Case("Gather of strings", op.Gather(x, indices(10_000, below=10_000)))
    yield Case("StringConcat", op.StringConcat(x, words(10_000)))
    yield Case("StringSplit", op.StringSplit(x, delimiter="r", outputs=2))
    yield Case("StringNormalizer", op.StringNormalizer(x, case_change_action="UPPER", locale="C"))
    yield Case("RegexFullMatch", op.RegexFullMatch(x, pattern="[a-z]+[0-4].*"))
    digits = op.Cast(indices(10_000, below=10**6), to=TensorProto.STRING)
    yield Case("Cast to strings", digits)
    yield Case("Cast of strings", op.Cast(digits, to=TensorProto.FLOAT))
    codes = list(range(len(WORDS)))
    yield Case(
        "LabelEncoder of strings", ml.LabelEncoder(x, keys_strings=WORDS, values_int64s=codes)
    )
    labels = indices(10_000, below=1000)
    decoded = ml.LabelEncoder(labels, keys_int64s=codes, values_strings=WORDS)
    yield Case("LabelEncoder to strings", decoded)
    yield Case("CategoryMapper", ml.CategoryMapper(x, cats_strings=WORDS, cats_int64s=codes))
    grams = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0]}
    counts = op.TfIdfVectorizer(
        words(100, 100), mode="TF", pool_strings=WORDS, ngram_indexes=codes, **grams
    )
    yield Case("TfIdfVectorizer", counts)


def forest(kind: str) -> dict[str, Any]:
    """A hundred full trees of depth 6 over 32 features."""
    rng, trees, size = np.random.default_rng(0), 100, 127
    tree, node = np.divmod(np.arange(trees * size), size)
    is_leaf = node >= size // 2
    columns = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": rng.integers(32, size=node.size),
        "nodes_values": rng.normal(size=node.size),
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        f"{kind}_treeids": tree[is_leaf],
        f"{kind}_nodeids": node[is_leaf],
        f"{kind}_ids": tree[is_leaf] % 3,
        f"{kind}_weights": rng.random(is_leaf.sum()),
    }
    return {name: column.tolist() for name, column in columns.items()}


def forest_of_tensors() -> dict[str, Any]:
    """The same forest as TreeEnsemble has it, with branches and leaves numbered apart."""
    old = {name: np.array(column) for name, column in forest("target").items()}
    is_branch = old["nodes_modes"] != "LEAF"
    place = np.where(is_branch, np.cumsum(is_branch), np.cumsum(~is_branch)) - 1
    root = np.arange(is_branch.size) - old["nodes_nodeids"]
    columns = {
        "tree_roots": place[np.unique(root)].tolist(),
        "nodes_featureids": old["nodes_featureids"][is_branch].tolist(),
        "nodes_splits": from_array(old["nodes_values"][is_branch].astype(np.float32)),
        "nodes_modes": from_array(np.zeros(is_branch.sum(), np.uint8)),
        "leaf_targetids": old["target_ids"].tolist(),
        "leaf_weights": from_array(old["target_weights"].astype(np.float32)),
    }
    for side in ("true", "false"):
        child = (root + old[f"nodes_{side}nodeids"])[is_branch]
        columns[f"nodes_{side}nodeids"] = place[child].tolist()
        columns[f"nodes_{side}leafs"] = (~is_branch[child]).astype(int).tolist()
    return columns


def predictors() -> Iterator[Case]:
    classes = {"classlabels_ints": [0, 1, 2]}
    for rows in (1, 1000):
        x = fed(rows, 32)
        regressor = ml.TreeEnsembleRegressor(x, n_targets=3, **forest("target"))
        yield Case(f"TreeEnsembleRegressor of {rows}", regressor)
        ensemble = ml.TreeEnsemble(x, n_targets=3, **forest_of_tensors())
        yield Case(f"TreeEnsemble of {rows}", ensemble, ml_opset=5)
        trees = ml.TreeEnsembleClassifier(
            x, classlabels_int64s=[0, 1, 2], outputs=2, **forest("class")
        )
        yield Case(f"TreeEnsembleClassifier of {rows}", trees)
        linear = {"coefficients": numbers(96), "intercepts": numbers(3)}
        yield Case(f"LinearRegressor of {rows}", ml.LinearRegressor(x, targets=3, **linear))
        classifier = ml.LinearClassifier(
            x, post_transform="SOFTMAX", outputs=2, **classes, **linear
        )
        yield Case(f"LinearClassifier of {rows}", classifier)
        kernel = {"kernel_type": "RBF", "kernel_params": [0.03, 0.0, 3.0]}
        machine = kernel | {"support_vectors": numbers(300 * 32)}
        svr = ml.SVMRegressor(x, coefficients=numbers(300), n_supports=300, rho=[0.5], **machine)
        yield Case(f"SVMRegressor of {rows}", svr)
        pairs = {"coefficients": numbers(600), "vectors_per_class": [100] * 3, "rho": numbers(3)}
        yield Case(
            f"SVMClassifier of {rows}",
            ml.SVMClassifier(x, outputs=2, **classes, **pairs, **machine),
        )
    hot = op.Flatten(ml.OneHotEncoder(words(1000, 4, distinct=50), cats_strings=WORDS[:50]))
    linear = {"coefficients": numbers(600), "intercepts": numbers(3)}
    scores = ml.LinearClassifier(hot, post_transform="LOGISTIC", outputs=2, **classes, **linear)
    yield Case(
        "one-hot, logistic regression and ZipMap",
        ml.ZipMap(scores[1], classlabels_int64s=[0, 1, 2]),
    )


def preprocessing() -> Iterator[Case]:
    x = fed(5000, 32)
    yield Case("Scaler", ml.Scaler(x, offset=numbers(32), scale=numbers(32)))
    yield Case("Normalizer", ml.Normalizer(x, norm="L2"))
    yield Case("Binarizer", ml.Binarizer(x))
    yield Case("Imputer", ml.Imputer(x, imputed_value_floats=numbers(32), replaced_value_float=0.0))
    yield Case("ArrayFeatureExtractor", ml.ArrayFeatureExtractor(x, [1, 5, 9, 30]))
    yield Case("FeatureVectorizer", ml.FeatureVectorizer(x, fed(5000, 3), inputdimensions=[32, 3]))
    yield Case("OneHotEncoder", ml.OneHotEncoder(indices(5000, below=50), cats_int64s=range(50)))
    labels = indices(100_000, below=1000)
    encoded = ml.LabelEncoder(labels, keys_int64s=range(0, 2000, 2), values_floats=numbers(1000))
    yield Case("LabelEncoder of numbers", encoded)
    by_name = Operand(lambda _: dict(zip(WORDS[::10], numbers(100), strict=True)))
    yield Case("DictVectorizer", ml.DictVectorizer(by_name, string_vocabulary=WORDS))
    by_number = Operand(lambda _: dict(enumerate(numbers(100))))
    yield Case("CastMap", ml.CastMap(by_number))


GROUPS = (strings, predictors, preprocessing)
