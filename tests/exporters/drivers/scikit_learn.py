"""Exports with skl2onnx. A module takes training data, and gives an estimator to fit to it."""

from collections.abc import Callable

import numpy as np
import skl2onnx
from sklearn.base import is_classifier, is_regressor

from tests.exporters.catalogue import Case
from tests.exporters.drivers.common import Original, export_all
from tests.exporters.inputs import Feed, draw
from tests.exporters.modules import scikit_learn

TRAINING_ROWS = 90


def export(case: Case, module: Callable, example: Feed) -> Original:
    [(name, sample)] = example.items()
    data = draw(name, {"N": TRAINING_ROWS})
    numbers = draw("x", {"N": TRAINING_ROWS})
    target = numbers[:, 0] * numbers[:, 1] + numbers[:, 2]
    estimator = module(data)
    if case.variable.endswith("CLASSIFIERS"):
        edges = [0] if case.variable.startswith("BINARY") else [-1, 1]
        target = np.array(["low", "middle", "high"])[np.digitize(target, edges)]
    np.random.seed(0)
    estimator.fit(data, target)
    [(_, described)] = skl2onnx.algebra.type_helper.guess_initial_types(sample, None)
    described.shape = [None if case.dynamic else len(sample), *sample.shape[1:]]
    model = skl2onnx.convert_sklearn(
        estimator, initial_types=[(name, described)], target_opset={"": 21, "ai.onnx.ml": 3}
    )
    case.model.write_bytes(model.SerializeToString())

    def original(feed: Feed) -> list[np.ndarray]:
        x = feed[name]
        if is_classifier(estimator):
            has_probabilities = hasattr(estimator, "predict_proba")
            scores = estimator.predict_proba if has_probabilities else estimator.decision_function
            return [estimator.predict(x), scores(x)]
        if is_regressor(estimator):
            return [estimator.predict(x).reshape(len(x), -1)]
        if hasattr(estimator, "decision_function"):
            return [estimator.predict(x)[:, None], estimator.decision_function(x)[:, None]]
        if hasattr(estimator, "predict_proba"):
            return [estimator.predict(x)[:, None], estimator.predict_proba(x)]
        result = estimator.transform(x)
        dense = result.toarray() if hasattr(result, "toarray") else result
        return [estimator.predict(x), dense] if hasattr(estimator, "predict") else [dense]

    return original


if __name__ == "__main__":
    export_all(scikit_learn, export)
