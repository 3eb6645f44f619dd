"""Exports with tf2onnx."""

import logging
from collections.abc import Callable

import tensorflow as tf
import tf2onnx

from tests.exporters.catalogue import Case
from tests.exporters.drivers.common import Original, export_all
from tests.exporters.inputs import INPUTS, Feed
from tests.exporters.modules import tensorflow


def export(case: Case, module: Callable, example: Feed) -> Original:
    def describe(name: str) -> tf.TensorSpec:
        open_axes = INPUTS[name].dynamic_axes if case.dynamic else {}
        shape = [None if i in open_axes else size for i, size in enumerate(example[name].shape)]
        return tf.TensorSpec(shape, tf.as_dtype(example[name].dtype), name)

    def original(feed: Feed) -> object:
        return module(*map(tf.constant, feed.values()))

    original(example)  # Layers make their weights.
    function = tf.function(module, autograph=case.position is None)
    signature = list(map(describe, example))
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=str(case.model))
    return original


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    export_all(tensorflow, export)
