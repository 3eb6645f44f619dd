"""`python -m bench.zoo.tensorflow NAME FILE` exports one of Keras's image classifiers.

It runs in TensorFlow's environment. The weights are drawn as `bench.zoo.pytorch.weights` does it.
"""

import sys

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from numpy.random import Generator, default_rng

from bench.zoo.inputs import CALIBRATION_IMAGES, Array, channels_last_images

ARCHITECTURES = {
    "keras_resnet50v2": keras.applications.ResNet50V2,
    "keras_densenet121": keras.applications.DenseNet121,
    "keras_inceptionv3": keras.applications.InceptionV3,
    "keras_xception": keras.applications.Xception,
}


def randomise(model: keras.Model, rng: Generator) -> None:
    for variable in model.trainable_variables:
        variable.assign(_draw(variable, rng))


def _draw(variable: keras.Variable, rng: Generator) -> Array:
    shape = tuple(variable.shape)
    match variable.name:
        case "gamma":
            return rng.uniform(0.7, 1.3, shape)
        case "beta":
            return rng.uniform(-0.2, 1.0, shape)
        case "bias":
            return rng.normal(0, 0.1, shape)
        case _:
            fan_in = np.prod(shape[: -2 if variable.name == "depthwise_kernel" else -1])
            return rng.normal(0, (2 / fan_in) ** 0.5, shape)  # a ReLU halves the variance


def calibrate(model: keras.Model, batch: Array) -> None:
    """Sets the batch norms' statistics to those that `batch` produces."""
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(batch, training=True)


def export(name: str, path: str) -> None:
    rng = default_rng(0)
    # Logits, since a softmax would hide errors in all classes but the likeliest.
    model = ARCHITECTURES[name](weights=None, classifier_activation=None)
    randomise(model, rng)
    size = model.input_shape[1]
    calibrate(model, channels_last_images(rng, size, batch=CALIBRATION_IMAGES)["pixels"])
    signature = [tf.TensorSpec(model.input_shape, tf.float32, name="pixels")]
    function = tf.function(lambda pixels: {"logits": model(pixels, training=False)})
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=path)


if __name__ == "__main__":
    export(*sys.argv[1:])
