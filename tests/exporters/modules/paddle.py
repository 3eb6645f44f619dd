"""Modules for Paddle2ONNX. `inputs.py` says what each parameter holds."""

import paddle
import paddle.nn.functional as F
from paddle.vision import ops

from tests.exporters.inputs import weights


def _w(*shape):
    return paddle.assign(weights(*shape))


ARITHMETIC = [
    lambda x, y: (x % y, paddle.maximum(x, y), x**2, paddle.atan(x / y)),
    lambda a: (a // 4, a % 4, a.abs(), a.astype("float32") / 4),
    lambda x: (x.round(), x.floor(), x.sign(), x.clip(-1, 0.5), x.abs().rsqrt(), x.abs().log1p()),
    lambda x: (F.gelu(x), F.hardswish(x), F.hardsigmoid(x), F.mish(x), F.swish(x), F.selu(x)),
    lambda x: (F.softshrink(x), F.hardshrink(x), F.log_sigmoid(x), F.relu6(x)),
    lambda x, y, mask: (paddle.where(mask, x, y), mask.any(1), mask.all(), x.isnan(), x.isinf()),
    lambda x: (x.sum(), x.mean(0), x.prod(1), x.max(), x.min(1), x.logsumexp(1)),
    lambda x: (x.argmax(), x.argmin(1), x.cumsum(), x.cumsum(1), F.log_softmax(x, 0)),
    lambda x: (x.std(1), F.normalize(x), paddle.linalg.norm(x, 1, 0)),
    lambda x: (x.topk(2)[0], x.sort(0), x.sum().unsqueeze(0)),
    lambda x, y: paddle.dist(x, y),
]

INDEXING = [
    lambda x, y: x[x > y],
    lambda x, mask: x.masked_select(mask),
    lambda x: x[x[:, 0] > 0],
    lambda x: paddle.concat([x[x[:, 0] > 1000], x]),
    lambda x: (x[-1], x[:, ::2], x[1:-1], x[..., None, -2:], x[::-1]),
    lambda x, n: (x[:n], x[:, n:]),
    lambda x, rows: (x.gather(rows), x.index_select(rows), x[rows]),
    lambda x, rows: x.gather_nd(paddle.stack([rows, rows % 6], 1)),
    lambda x, columns: x.take_along_axis(columns, 1),
    lambda x, y, columns: x.put_along_axis(columns, y, 1, "add"),
    lambda x, rows, v: paddle.scatter_nd_add(x[:, 0], rows[:, None], v),
    lambda x, rows: paddle.scatter(x, rows[:1], x[:1] * 2),
    lambda x: F.relu(x).nonzero(),
    lambda a: paddle.unique(a, return_counts=True),
    lambda columns: (F.one_hot(columns, 6), F.embedding(columns, _w(6, 4))),
]

SHAPES = [
    lambda x: (*x.unbind(1), *x.split([1, -1, 2], 1), *x.unstack(1)),
    lambda x: (x.tile([2, 1]), x.roll(2, 1), x.flip(1), x[:, None].expand([-1, 3, -1])),
    lambda x: (x[:, :1].squeeze(), x.squeeze(0), x.tril(), x.reshape([0, 2, -1])),
    lambda x, v: paddle.meshgrid(x[:, 0], v),
    lambda v: (paddle.arange(v.shape[0]), paddle.linspace(0, 1, v.shape[0]), paddle.ones_like(v)),
    lambda image: (F.pad(image, [1, 2, 0, 3], value=2), F.pad(image, [2, 1, 1, 0], "reflect")),
    lambda wave: F.pad(wave, [3, 1], "replicate", data_format="NCL"),
    lambda image: F.pixel_shuffle(image, 2),
    lambda image: F.unfold(image, 3, 2, 1),
]

LAYERS = [
    lambda x, y: (x.matmul(y, transpose_y=True), F.linear(x, _w(6, 2), _w(2)), x[0].dot(y[0])),
    lambda seq: paddle.einsum("bqd,bkd->bqk", seq, seq),
    lambda image: F.conv2d(image, _w(6, 2, 3, 2), _w(6), 2, "SAME", groups=2),
    lambda image: F.conv2d_transpose(image, _w(4, 3, 3, 3), None, 2, 1, 1),
    lambda image: F.max_pool2d(image, 3, 2, 1, ceil_mode=True),
    lambda image: (F.avg_pool2d(image, 3, 2, 1), F.avg_pool2d(image, 3, 2, 1, exclusive=False)),
    lambda image: (F.max_pool2d(image, 2, 2), F.avg_pool2d(image, [3, 2], [3, 2])),
    lambda image: (F.adaptive_avg_pool2d(image, 1), F.max_pool2d(image, 2, 3, "SAME")),
    lambda image: F.batch_norm(image, _w(4), _w(4).abs(), _w(4), _w(4)),
    lambda image: F.instance_norm(image, weight=_w(4), bias=_w(4)),
    lambda image: F.group_norm(image, 2, weight=_w(4), bias=_w(4)),
    lambda seq: F.layer_norm(seq, 8, _w(8), _w(8)),
    lambda image: F.interpolate(image, [7, 5]),
    lambda image: F.interpolate(image, [7, 5], mode="bilinear", align_mode=1),
    lambda image, grid: F.grid_sample(image, grid, padding_mode="border"),
    lambda image, boxes: ops.roi_align(
        image[:1], boxes.sort(1), paddle.shape(boxes)[:1].astype("int32"), 2, aligned=False
    ),
]


def assign_a_slice(x, y):
    x = x + 0
    x[1:, ::2] = y[1:, :3]
    return x


def branch_on_data(x):
    if x.sum() > 0:
        return x * 2
    return x - 1


def loop_over_rows(x):
    total = paddle.zeros([6])
    for i in range(paddle.shape(x)[0]):
        total = total * 0.5 + x[i]
    return total


def loop_with_its_counter(x, n):
    for k in range(n):
        x = x + k
    return x


def loop_that_grows(x, n):
    found = x[:0]
    for _ in range(n):
        found = paddle.concat([found, x])
    return found


def while_on_data(a):
    steps = paddle.zeros([1], "int64")
    while a.abs().sum() > 20:
        a = a.abs() // 2
        steps += 1
    return a, steps
