"""Model files by name. Each is made the first time that it is asked for."""

import sys
import tempfile
from pathlib import Path

from bench.zoo.environments import PYTORCH, TENSORFLOW
from bench.zoo.folders import MODELS


def model_file(name: str) -> Path:
    path = MODELS / f"{name}.onnx"
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        MODELS.mkdir(parents=True, exist_ok=True)
        # Published by rename, so that an interrupted export leaves no half of a model behind.
        with tempfile.TemporaryDirectory(dir=MODELS) as scratch:
            draft = Path(scratch) / path.name
            _make(name, draft)
            for data in Path(scratch).glob("*.data"):
                data.replace(MODELS / data.name)
            draft.replace(path)
    return path


def _make(name: str, path: Path) -> None:
    # The converters take seconds to import, which a run on existing files should not pay.
    from bench.zoo import decoder, minilm, quantise, trees

    match name:
        case "minilm":
            minilm.download("onnx/model.onnx", path)
        case "minilm_int8":
            minilm.download("onnx/model_quantized.onnx", path)
        case "minilm_f16":
            quantise.half_precision(model_file("minilm"), path)
        case "resnet50_int8":
            quantise.static_int8(model_file("resnet50"), path)
        case "llama_int4":
            quantise.weights_int4(model_file("llama"), path)
        case "llama_int4_level4":
            quantise.weights_int4(model_file("llama"), path, accuracy_level=4)
        case "decoder":
            decoder.write(path)
        case "lightgbm":
            trees.lightgbm(path)
        case "random_forest":
            trees.random_forest(path)
        case _ if name.startswith("keras_"):
            TENSORFLOW.run_module("bench.zoo.tensorflow", name, path)
        case _:
            PYTORCH.run_module("bench.zoo.pytorch", name, path)
