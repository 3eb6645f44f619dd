"""Models converted by their usual tools predict what the originals do."""

from typing import Any

import numpy as np
import onnxmltools
import pytest
import skl2onnx
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common import data_types
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from tests.operators.support import BACKENDS, random, run

X = random(300, 5)
VALUE = X[:, 0] * X[:, 1] + X[:, 2]
BINARY = (VALUE > 0).astype(np.int64)
THREE = np.digitize(VALUE, [-1, 1])
NAMES = np.array(["low", "middle", "high"])[THREE]
WITH_GAPS = np.where(random(300, 5, low=0, high=1) < 0.1, np.float32(np.nan), X)

# The converters write the originals' float64 parameters as float32.
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}


def assert_predicts(original: Any, model: Any, x: np.ndarray, feed: Any = None) -> None:
    for backend in BACKENDS:
        results = run(model, x if feed is None else feed, backend)
        if not is_classifier(original):
            np.testing.assert_allclose(results[0].ravel(), original.predict(x).ravel(), **TOLERANCE)
            continue
        labels, scores = results
        np.testing.assert_array_equal(labels, original.predict(x))
        if isinstance(scores, list):
            scores = [[row[label] for label in original.classes_] for row in scores]
        if hasattr(original, "predict_proba"):
            np.testing.assert_allclose(scores, original.predict_proba(x), **TOLERANCE)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("original", "y"),
    [
        (ensemble.RandomForestClassifier(9, random_state=0), BINARY),
        (ensemble.ExtraTreesClassifier(9, max_depth=5, random_state=0), NAMES),
        (ensemble.RandomForestRegressor(5, random_state=0), np.stack([VALUE, -VALUE], 1)),
        (ensemble.GradientBoostingClassifier(n_estimators=9), BINARY),
        (ensemble.GradientBoostingClassifier(n_estimators=5), THREE),
        (ensemble.GradientBoostingRegressor(n_estimators=9), VALUE),
        (make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()), NAMES),
        (make_pipeline(preprocessing.Normalizer(), linear_model.LogisticRegression()), BINARY),
        (make_pipeline(preprocessing.Binarizer(), linear_model.Ridge()), VALUE),
        (svm.LinearSVC(), THREE),
        (svm.SVC(), BINARY),
        (svm.SVC(kernel="poly"), THREE),
        (svm.SVC(probability=True, random_state=0), NAMES),
        (svm.SVC(kernel="linear", probability=True, random_state=0), BINARY),
        (svm.SVR(), VALUE),
        (svm.NuSVR(kernel="sigmoid", gamma=0.01), VALUE),
        (svm.OneClassSVM(), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scikit_learn(original: Any, y: Any) -> None:
    original.fit(X[:200], y if y is None else y[:200])
    assert_predicts(original, skl2onnx.to_onnx(original, X[:1]), X[200:])


def test_string_categories_and_imputed_numbers() -> None:
    table = np.column_stack([NAMES.astype(object), WITH_GAPS[:, :2]])
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]),
        (preprocessing.OrdinalEncoder(), [0]),
        (make_pipeline(SimpleImputer(), preprocessing.MinMaxScaler()), [1, 2]),
    )
    original = make_pipeline(columns, linear_model.LogisticRegression()).fit(table, BINARY)
    types = [("name", StringTensorType([None, 1])), ("numbers", FloatTensorType([None, 2]))]
    model = skl2onnx.convert_sklearn(original, initial_types=types)
    assert_predicts(original, model, table, [table[:, :1], WITH_GAPS[:, :2]])


def test_tf_idf() -> None:
    words = np.array(["The", "cat", "dog,", "sat", "ran", "on", "Mat.", "far"])
    texts = np.array([" ".join(words[(row * 2 + 4).astype(int)]) for row in X], object)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2))
    original = make_pipeline(vectorizer, linear_model.LogisticRegression()).fit(texts, NAMES)
    model = skl2onnx.convert_sklearn(original, initial_types=[("text", StringTensorType([None]))])
    assert_predicts(original, model, texts)


SIGNATURE = [("x", data_types.FloatTensorType([None, 5]))]


@pytest.mark.parametrize("y", [BINARY, THREE, VALUE], ids=["binary", "multiclass", "regression"])
def test_lightgbm_with_gaps_and_categories(y: np.ndarray) -> None:
    x = np.column_stack([WITH_GAPS[:, :2], np.floor(X[:, 2:] * 3 + 6)])
    kind = LGBMRegressor if y is VALUE else LGBMClassifier
    original = kind(n_estimators=9, min_data_per_group=5, n_jobs=1, verbose=-1)
    original.fit(x, y, categorical_feature=[2])
    assert_predicts(original, onnxmltools.convert_lightgbm(original, initial_types=SIGNATURE), x)


@pytest.mark.parametrize("y", [BINARY, THREE, VALUE], ids=["binary", "multiclass", "regression"])
def test_xgboost_with_gaps(y: np.ndarray) -> None:
    kind = XGBRegressor if y is VALUE else XGBClassifier
    original = kind(n_estimators=9, n_jobs=1).fit(WITH_GAPS, y)
    model = onnxmltools.convert_xgboost(original, initial_types=SIGNATURE)
    assert_predicts(original, model, WITH_GAPS)
