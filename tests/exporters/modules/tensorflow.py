"""Modules for tf2onnx. `inputs.py` says what each parameter holds."""

import keras
import tensorflow as tf
from keras import layers

from tests.exporters.inputs import weights as w

keras.utils.set_random_seed(0)
LSTM = layers.Bidirectional(layers.LSTM(3, return_sequences=True))
GRU = layers.GRU(3, go_backwards=True)
ATTENTION = layers.MultiHeadAttention(2, 4)
LAYER_NORM = layers.LayerNormalization()
SEPARABLE = layers.SeparableConv2D(3, 3, 2, "same")

ARITHMETIC = [
    lambda x, y: (x % y, x // y, tf.math.divide_no_nan(x, y), tf.math.squared_difference(x, y)),
    lambda a: (a // 4, a % -4, tf.abs(a), tf.sign(a), tf.maximum(a, 2)),
    lambda x, y: (tf.round(x), tf.atan2(x, y), tf.math.is_finite(x), tf.clip_by_value(x, -1, 1)),
    lambda x: (tf.nn.gelu(x, True), tf.nn.selu(x), tf.nn.relu6(x), tf.nn.silu(x)),
    lambda x, y, mask: (tf.where(mask, x, y), tf.reduce_any(mask, 1), tf.reduce_all(mask)),
    lambda x: (tf.reduce_logsumexp(x, 1), tf.nn.moments(x, [0]), tf.reduce_prod(x, 1)),
    lambda x: (tf.argmax(x, 1), tf.reduce_min(x), tf.nn.log_softmax(x, 0), tf.norm(x, axis=1)),
    lambda x: (tf.cumsum(x, 1, exclusive=True, reverse=True), tf.math.l2_normalize(x, 1)),
    lambda x: tf.math.cumprod(x, 1),
    lambda x: (tf.math.top_k(x, 2).values, tf.sort(x, 0)),
    lambda x, columns: tf.nn.sparse_softmax_cross_entropy_with_logits(columns[:, 0], x),
    lambda x: tf.quantization.fake_quant_with_min_max_args(x, -1, 2),
]

INDEXING = [
    lambda x, y: x[x > y],
    lambda x: tf.concat([tf.boolean_mask(x, x[:, 0] > 1000), x], 0),
    lambda x: (x[-1], x[::-1, ::2], x[1:-1, None], x[..., -1:0:-2], x[5:]),
    lambda x, n: (x[:n], x[:, n], tf.slice(x, [0, n], [-1, 1])),
    lambda x, rows, columns: (tf.gather(x, rows), tf.gather(x, columns, batch_dims=1)),
    lambda x, rows: tf.gather_nd(x, tf.stack([rows, rows % 6], 1)),
    lambda x, rows, v: tf.tensor_scatter_nd_add(x[:, 0], rows[:, None], v),
    lambda rows, v: tf.scatter_nd(rows[:1, None], v[:1], [9]),
    lambda v, rows: tf.math.unsorted_segment_sum(v, rows, 6),
    lambda v, rows: tf.math.segment_max(v, tf.sort(rows)),
    lambda rows: (tf.unique(rows), tf.math.bincount(tf.cast(rows, tf.int32))),
    lambda a, mask: (tf.one_hot(a, 4, axis=1), tf.where(mask)),
    lambda x, columns: (tf.reverse_sequence(x, columns[:, 0], 1), tf.sequence_mask(columns[:, 0])),
    lambda x: (tf.linalg.band_part(x, 1, 2), tf.linalg.diag_part(x)),
    lambda x, mask: tf.dynamic_partition(x, tf.cast(mask[:, 0], tf.int32), 2),
    lambda v, rows: tf.repeat(v, rows),
]

SHAPES = [
    lambda x: (*tf.unstack(x, axis=1), *tf.split(x, [1, -1, 2], 1)),
    lambda x: (tf.tile(x, [2, 1]), tf.roll(x, -2, 1), tf.reverse(x, [0]), tf.squeeze(x[:, :1])),
    lambda v: (tf.range(tf.size(v), 0, -2), tf.fill(tf.shape(v), 2.0), tf.eye(tf.size(v))),
    lambda x: (tf.pad(x, [[0, 0], [2, 5]], "REFLECT"), tf.pad(x, [[1, 0], [0, 6]], "SYMMETRIC")),
    lambda pixels: tf.nn.space_to_depth(tf.nn.depth_to_space(pixels, 2), 2),
    lambda v: tf.signal.frame(v, 4, 2, pad_end=True),
]

LAYERS = [
    lambda seq: tf.einsum("bqd,bkd->bqk", seq, seq),
    lambda x, y: (tf.tensordot(x, y, [[1], [1]]), tf.linalg.matvec(x, y[0])),
    lambda pixels: tf.nn.conv2d(pixels, w(2, 3, 4, 5), 2, "SAME"),
    lambda pixels: tf.nn.atrous_conv2d(pixels, w(3, 3, 4, 2), 2, "SAME"),
    lambda pixels: tf.nn.depthwise_conv2d(pixels, w(3, 3, 4, 2), [1, 2, 2, 1], "VALID"),
    lambda pixels: tf.nn.conv2d_transpose(
        pixels, w(3, 3, 4, 4), tf.shape(pixels) * [1, 2, 2, 1], 2, "SAME"
    ),
    lambda pixels: (tf.nn.max_pool2d(pixels, 3, 2, "SAME"), tf.nn.avg_pool2d(pixels, 2, 3, "SAME")),
    lambda pixels: tf.nn.avg_pool2d(pixels, 1, 4, "SAME"),
    lambda pixels: tf.nn.local_response_normalization(pixels, 1),
    lambda pixels: (tf.image.resize(pixels, [7, 5]), tf.image.resize(pixels, [4, 17], "nearest")),
    lambda pixels, boxes: tf.image.crop_and_resize(
        pixels, boxes / 4, tf.zeros(tf.shape(boxes)[:1], tf.int32), [2, 3]
    ),
    lambda boxes, v: tf.image.non_max_suppression(boxes, v, 4, 0.1),
    lambda x: tf.abs(tf.signal.rfft(x)),
    lambda pixels: SEPARABLE(pixels),
    lambda seq: LSTM(seq),
    lambda seq: GRU(seq),
    lambda seq: LAYER_NORM(ATTENTION(seq, seq, use_causal_mask=True)),
]

CONTROL_FLOW = [
    lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x[:, :2], lambda: x - 1),
    lambda x: tf.map_fn(lambda row: row[::-1] * row[0], x),
    lambda x: tf.foldl(lambda total, row: tf.maximum(total, row), x),
]


def loop_that_grows(x, n):
    found = x[:0]
    for i in tf.range(n):
        tf.autograph.experimental.set_loop_options(
            shape_invariants=[(found, tf.TensorShape([None, 6]))]
        )
        found = tf.concat([found, x + tf.cast(i, tf.float32)], 0)
    return found


def loop_that_breaks(x):
    total = tf.zeros(6)
    for row in x:
        if row[0] > 1:
            break
        total += row
    return total


def while_on_data(a):
    steps = 0
    while tf.reduce_sum(tf.abs(a)) > 20:
        a = tf.abs(a) // 2
        steps += 1
    return a, steps
