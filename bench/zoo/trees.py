"""Tree ensembles, trained on a synthetic task that is hard enough to fill every tree."""

from pathlib import Path

import numpy as np
import onnx
import onnxmltools
import skl2onnx
from lightgbm import LGBMClassifier
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier

from bench.zoo.inputs import TREE_FEATURES, Array

TRAINING_ROWS = 20_000
OPSET = 15  # the newest that onnxmltools writes


def lightgbm(path: Path) -> None:
    booster = LGBMClassifier(n_estimators=300, num_leaves=63, random_state=0, verbose=-1)
    booster.fit(*_training_set())
    signature = [("features", FloatTensorType([None, TREE_FEATURES]))]
    model = onnxmltools.convert_lightgbm(
        booster, initial_types=signature, target_opset=OPSET, zipmap=False
    )
    # The converter declares one label, however many rows there are.
    model.graph.output[0].type.tensor_type.shape.dim[0].Clear()
    onnx.save(model, path)


def random_forest(path: Path) -> None:
    features, labels = _training_set()
    forest = RandomForestClassifier(n_estimators=100, max_depth=12, random_state=0)
    forest.fit(features, labels)
    signature = [("features", skl2onnx.common.data_types.FloatTensorType([None, TREE_FEATURES]))]
    model = skl2onnx.convert_sklearn(
        forest, initial_types=signature, target_opset=OPSET, options={"zipmap": False}
    )
    onnx.save(model, path)


def _training_set() -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    features = rng.standard_normal((TRAINING_ROWS, TREE_FEATURES), dtype=np.float32)
    hidden = np.tanh(features @ rng.standard_normal((TREE_FEATURES, 8)))
    score = hidden.sum(axis=1) + features[:, 0] * features[:, 1]
    return features, (score > rng.standard_normal(TRAINING_ROWS)).astype(np.int64)
