"""Element-wise operators, reductions and normalisations."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto, numpy_helper

from bench.operators.terms import Case, fed, image, indices, microsoft, op, weight
from bench.zoo.tolerance import F16

COUNT = 300_000
# The inputs of each function, where not all numbers are.
FUNCTIONS: dict[str, tuple[float, float] | None] = {
    **dict.fromkeys(("Exp", "Tanh", "Erf", "Sin", "Cos", "Atan", "Sinh", "Cosh", "Asinh")),
    **dict.fromkeys(("Asin", "Acos", "Atanh", "Tan"), (-0.99, 0.99)),
    **dict.fromkeys(("Log", "Sqrt", "Reciprocal", "Acosh"), (1, 50)),
}
FUNCTIONS_IN_F64 = ("Exp", "Tanh", "Sin", "Cos", "Log", "Sqrt", "Sigmoid")
ACTIVATIONS = (
    "Abs Ceil Celu Elu Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Mish Neg "
    "Relu Round Selu Shrink Sigmoid Sign Softplus Softsign ThresholdedRelu Dropout"
)
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
BROADCASTS = {
    "a row": ((512, 768), (768,)),
    "a column": ((512, 768), (512, 1)),
    "channels": ((1, 64, 56, 56), (64, 1, 1)),
    "three colours": ((1, 224, 224, 3), (3,)),
    "an outer product": ((600, 1), (1, 500)),
    "pairs": ((100_000, 2), (100_000, 1)),
}
LAYOUTS = {
    "rows": ((512, 768), [1]),
    "columns": ((512, 768), [0]),
    "all": ((512, 768), [0, 1]),
    "rows of 4": ((100_000, 4), [1]),
    "4 columns": ((100_000, 4), [0]),
    "channels": ((1, 64, 80, 80), [1]),
    "pixels": ((1, 256, 14, 14), [2, 3]),
}


def functions() -> Iterator[Case]:
    for name, within in FUNCTIONS.items():
        yield Case(name, getattr(op, name)(fed(COUNT, within=within)))
    for name in FUNCTIONS_IN_F64:
        x = fed(COUNT, dtype="float64", within=FUNCTIONS.get(name))
        yield Case(f"{name} in f64", getattr(op, name)(x))
    for name in ACTIVATIONS.split():
        yield Case(name, getattr(op, name)(fed(1, 400, 768)))
    yield Case("Swish", op.Swish(fed(400, 768)), opset=24)
    for name in ("Gelu", "FastGelu", "QuickGelu"):
        yield Case(f"{name} of com.microsoft", getattr(microsoft, name)(fed(128, 3072)))
    yield Case("BiasGelu", microsoft.BiasGelu(fed(128, 3072), weight(3072)))
    yield Case("Sigmoid in f16", op.Sigmoid(fed(COUNT, dtype="float16")), tolerance=F16)
    yield Case("Clip", op.Clip(fed(COUNT), 0.0, 6.0))
    yield Case("PRelu", op.PRelu(image(1, 64, 56, 56), weight(64, 1, 1)))


def arithmetic() -> Iterator[Case]:
    names = "Add Sub Mul Div Max Min Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual"
    for name in names.split():
        yield Case(name, getattr(op, name)(fed(COUNT), fed(COUNT)))
    for name, (left, right) in BROADCASTS.items():
        yield Case(f"Add of {name}", op.Add(fed(*left), fed(*right, symbolic=())))
    for dtype in ("float32", "float64"):
        a, b = fed(COUNT, dtype=dtype, within=(0.5, 90)), fed(COUNT, dtype=dtype, within=(0.5, 3))
        yield Case(f"Pow in {dtype}", op.Pow(a, b))
        yield Case(f"Mod with fmod in {dtype}", op.Mod(a, b, fmod=1))
    yield Case("Pow by 2", op.Pow(fed(COUNT), 2.0))
    for dtype in ("uint8", "int32", "int64"):
        a, b = fed(COUNT, dtype=dtype), fed(COUNT, dtype=dtype, within=(1, 9))
        for name in ("Add", "Mul", "Div", "Mod"):
            yield Case(f"{name} in {dtype}", getattr(op, name)(a, b))
    yield Case("Pow in int64", op.Pow(fed(COUNT, dtype="int64"), indices(COUNT, below=5)))
    a, b = fed(COUNT, dtype="uint32"), fed(COUNT, dtype="uint32", within=(0, 9))
    for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        yield Case(name, getattr(op, name)(a, b))
    yield Case("BitwiseNot", op.BitwiseNot(a))
    yield Case("BitShift", op.BitShift(a, b, direction="LEFT"))
    a, b = fed(COUNT, dtype="bool"), fed(COUNT, dtype="bool")
    for name in ("And", "Or", "Xor"):
        yield Case(name, getattr(op, name)(a, b))
    yield Case("Not", op.Not(a))
    yield Case("Where", op.Where(a, fed(COUNT), fed(COUNT)))


def casts() -> Iterator[Case]:
    targets = {
        "float32": ("FLOAT16", "DOUBLE", "INT32", "INT64", "UINT8", "BOOL"),
        "float16": ("FLOAT",),
        "float64": ("FLOAT",),
        "int64": ("FLOAT", "INT32"),
        "uint8": ("FLOAT",),
        "bool": ("FLOAT",),
    }
    for source, names in targets.items():
        for name in names:
            x = fed(COUNT, dtype=source, within=(0, 200))
            yield Case(f"Cast of {source} to {name}", op.Cast(x, to=getattr(TensorProto, name)))
    yield Case("BitCast", op.BitCast(fed(COUNT), to=TensorProto.INT32), opset=26)
    yield Case("CastLike", op.CastLike(fed(COUNT, dtype="int32"), 1.0))


def generators() -> Iterator[Case]:
    for name in ("RandomNormal", "RandomUniform"):
        yield Case(name, getattr(op, name)(shape=[COUNT]), 21, tolerance=None)
        yield Case(f"{name}Like", getattr(op, f"{name}Like")(fed(COUNT)), 21, tolerance=None)
    yield Case("Bernoulli", op.Bernoulli(fed(COUNT, within=(0, 1))), opset=21, tolerance=None)
    yield Case("Multinomial", op.Multinomial(fed(4, 32_000), sample_size=4), 21, tolerance=None)
    size = op.Shape(fed(600, 500))
    one = numpy_helper.from_array(np.ones(1, np.float32))
    yield Case("ConstantOfShape", op.Add(op.ConstantOfShape(size, value=one), fed(1)))
    yield Case("Range", op.Range(indices(below=1), op.Size(fed(COUNT)), op.Constant(value_int=1)))
    yield Case("EyeLike", op.EyeLike(fed(500, 500)))
    yield Case("OneHot", op.OneHot(indices(1000, below=300), 300, [0.0, 1.0]))
    for name in ("Blackman", "Hamming", "Hann"):
        length = fed(dtype="int64", within=(2048, 2049))
        yield Case(f"{name}Window", getattr(op, f"{name}Window")(length))
    bins = fed(dtype="int64", within=(80, 81))
    yield Case("MelWeightMatrix", op.MelWeightMatrix(bins, 2048, 16_000, 0.0, 8000.0))


def reductions() -> Iterator[Case]:
    for name in REDUCTIONS.split():
        x = fed(512, 768, within=(0.99, 1.01))
        yield Case(f"Reduce{name}", getattr(op, f"Reduce{name}")(x, [1]))
    for layout, (shape, axes) in LAYOUTS.items():
        x = fed(*shape, within=(0, 1))
        yield Case(f"ReduceSum over {layout}", op.ReduceSum(x, axes))
        yield Case(f"ReduceMax over {layout}", op.ReduceMax(x, axes))
        if len(axes) == 1:
            yield Case(f"ArgMax over {layout}", op.ArgMax(x, axis=axes[0]))
            yield Case(f"Softmax over {layout}", op.Softmax(x, axis=axes[0]))
            yield Case(f"CumSum over {layout}", op.CumSum(x, axes[0]))
    yield Case("CumProd", op.CumProd(fed(512, 768, within=(0.99, 1.01)), 1), opset=26)
    yield Case("ArgMin of a vocabulary", op.ArgMin(fed(1, 128_000), axis=1))
    yield Case("Softmax of a vocabulary", op.Softmax(fed(1, 128_000)))
    yield Case("Softmax in f64", op.Softmax(fed(512, 768, dtype="float64")))
    yield Case("LogSoftmax", op.LogSoftmax(fed(128, 5000)))
    yield Case("Hardmax", op.Hardmax(fed(512, 768)))
    yield Case("ReduceSum in int64", op.ReduceSum(fed(512, 768, dtype="int64"), [1]))
    scores, labels = fed(256, 1000), indices(256, below=1000)
    yield Case("SoftmaxCrossEntropyLoss", op.SoftmaxCrossEntropyLoss(scores, labels))
    yield Case("NegativeLogLikelihoodLoss", op.NegativeLogLikelihoodLoss(scores, labels), opset=21)


def normalisations() -> Iterator[Case]:
    x, scale, bias = image(1, 64, 56, 56), weight(64), weight(64)
    variance = weight(64, within=(0.5, 2))
    yield Case("BatchNormalization", op.BatchNormalization(x, scale, bias, weight(64), variance))
    yield Case("InstanceNormalization", op.InstanceNormalization(x, scale, bias))
    yield Case("GroupNormalization", op.GroupNormalization(x, scale, bias, num_groups=8))
    yield Case("MeanVarianceNormalization", op.MeanVarianceNormalization(x))
    yield Case("LRN", op.LRN(x, size=5))
    yield Case("LpNormalization of channels", op.LpNormalization(x, axis=1))
    for width in (16, 768):
        x, scale, bias = fed(1, 300_000 // width, width), weight(width), weight(width)
        yield Case(f"LayerNormalization of {width}", op.LayerNormalization(x, scale, bias))
    yield Case("RMSNormalization", op.RMSNormalization(x, scale))
    yield Case("LpNormalization", op.LpNormalization(x))
    skip = fed(1, 390, 768)
    yield Case("SkipLayerNormalization", microsoft.SkipLayerNormalization(x, skip, scale, bias))
    simplified = microsoft.SkipSimplifiedLayerNormalization(x, skip, scale)
    yield Case("SkipSimplifiedLayerNormalization", simplified)


GROUPS = (functions, arithmetic, casts, generators, reductions, normalisations)
