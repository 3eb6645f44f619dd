"""Models as ONNX Runtime's optimiser and quantiser save them, against the same files there."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

from tests.operators.support import check, onnx_runtime, random, with_weights

LEVELS = onnxruntime.GraphOptimizationLevel


def filters(*shape):
    return random(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))


def vision_model():
    graph = """g (float[1,3,12,10] x) => (float[1,20,6,6] y, float[1,32,1,1] z) {
        a = Conv <pads = [1,1,1,1]> (x, first, bias)
        b = Relu(a)
        c = MaxPool <kernel_shape = [3,3], strides = [2,2], ceil_mode = 1> (b)
        d = Conv <pads = [1,1,1,1], group = 32> (c, depthwise)
        e = HardSigmoid(d)
        f = Conv <pads = [1,1,1,1]> (e, square, bias)
        g = Add(f, c)
        h = Clip(g, low, high)
        pooled = GlobalAveragePool(h)
        gate = Conv(pooled, pointwise)
        opened = Sigmoid(gate)
        gated = Mul(h, opened)
        grouped = Conv <group = 2> (gated, halves)
        joined = Concat <axis = 1> (gated, grouped)
        large = Resize <mode = "linear"> (joined, , twice)
        small = AveragePool <kernel_shape = [2,2], strides = [2,2], pads = [0,1,0,1]> (large)
        y = Conv(small, last)
        z = GlobalMaxPool(grouped)
    }"""
    model = with_weights(
        graph,
        17,
        first=filters(32, 3, 3, 3),
        bias=random(32),
        depthwise=filters(32, 1, 3, 3),
        square=filters(32, 32, 3, 3),
        pointwise=filters(32, 32, 1, 1),
        halves=filters(32, 16, 1, 1),
        last=filters(20, 64, 1, 1),
        low=np.array(0, np.float32),
        high=np.array(6, np.float32),
        twice=np.float32([1, 1, 2, 2]),
    )
    return model, {"x": random(1, 3, 12, 10)}


def text_model():
    graph = """g (float[2,5,16] x) => (float[2,5,5] y) {
        mean = ReduceMean <axes = [-1]> (x)
        centred = Sub(x, mean)
        squares = Pow(centred, two)
        variance = ReduceMean <axes = [-1]> (squares)
        padded = Add(variance, epsilon)
        deviation = Sqrt(padded)
        unit = Div(centred, deviation)
        scaled = Mul(unit, gamma)
        normal = Add(scaled, beta)
        product = MatMul(normal, weights)
        biased = Add(product, beta)
        gate = Sigmoid(biased)
        swish = Mul(biased, gate)
        turned = Transpose <perm = [0,2,1]> (swish)
        scores = MatMul(swish, turned)
        half = Div(scores, two)
        y = Softmax(half)
    }"""
    numbers = {"two": np.array(2, np.float32), "epsilon": np.array(1e-5, np.float32)}
    weights = {"gamma": random(16), "beta": random(16, high=1), "weights": filters(16, 16)}
    return with_weights(graph, 13, **numbers, **weights), {"x": random(2, 5, 16)}


def optimised(model, level, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(folder / "optimised.onnx")
    options.log_severity_level = 3
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return onnx.load(options.optimized_model_filepath)


def operators(model):
    return {f"{node.domain}.{node.op_type}".lstrip(".") for node in model.graph.node}


@pytest.mark.parametrize(
    ("make", "level", "written"),
    [
        (text_model, LEVELS.ORT_ENABLE_ALL, "com.microsoft.FusedMatMul"),
        (vision_model, LEVELS.ORT_ENABLE_EXTENDED, "com.microsoft.FusedConv"),
        (vision_model, LEVELS.ORT_ENABLE_ALL, "com.microsoft.nchwc.Conv"),
    ],
)
def test_an_optimised_model_computes_the_original(make, level, written, tmp_path):
    original, feed = make()
    model = optimised(original, level, tmp_path)
    if "nchwc" in written and not any("nchwc" in name for name in operators(model)):
        pytest.skip("ONNX Runtime has no blocked layout for this CPU")
    assert written in operators(model)
    check(model, feed, onnx_runtime(original, feed), forms=["inputs", "symbolic"], atol=2e-5)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feed):
        self.feeds = iter([feed])

    def get_next(self):
        return next(self.feeds, None)


def test_a_quantised_model_with_its_channels_last(tmp_path):
    graph = """g (float[1,4,9,9] x) => (float[1,8,2,2] y) {
        a = Conv <pads = [1,1,1,1]> (x, first)
        b = MaxPool <kernel_shape = [2,2], strides = [2,2]> (a)
        c = Conv(b, second)
        y = AveragePool <kernel_shape = [3,3]> (c)
    }"""
    original = with_weights(graph, 13, first=filters(8, 4, 3, 3), second=filters(8, 8, 1, 1))
    feed, path = {"x": random(1, 4, 9, 9)}, tmp_path / "quantised.onnx"
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        original, path, Samples(feed), activation_type=unsigned, weight_type=unsigned
    )
    model = optimised(onnx.load(path), LEVELS.ORT_ENABLE_ALL, tmp_path)
    assert {"com.microsoft.NhwcMaxPool", "com.microsoft.QLinearConv"} <= operators(model)
    check(model, feed, onnx_runtime, forms=["inputs", "symbolic"])
