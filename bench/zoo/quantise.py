"""Quantised and f16 models, made from f32 ones with ONNX Runtime's tools."""

from pathlib import Path

import onnx
from numpy.random import default_rng
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from bench.zoo.inputs import Feed, images

CALIBRATION_IMAGES = 8


class CalibrationImages(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        rng = default_rng(0)
        self._feeds = (images(rng, 224) for _ in range(CALIBRATION_IMAGES))

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def static_int8(classifier: Path, path: Path) -> None:
    """QDQ form, with unsigned activations and signed weights scaled per channel."""
    quantization.quantize_static(
        classifier,
        path,
        CalibrationImages(),
        quant_format=quantization.QuantFormat.QDQ,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        per_channel=True,
    )


def weights_int4(source: Path, path: Path, accuracy_level: int | None = None) -> None:
    """Turns each product with a weight into `MatMulNBits`, in blocks of 32."""
    quantiser = MatMulNBitsQuantizer(
        onnx.load(source), bits=4, block_size=32, is_symmetric=True, accuracy_level=accuracy_level
    )
    quantiser.process()
    onnx.save(quantiser.model.model, path)


def half_precision(source: Path, path: Path) -> None:
    """Weights and activations in f16, between inputs and outputs that keep their types."""
    model = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True))
    model.topological_sort()  # The converter appends its Casts.
    onnx.save(model.model, path)
