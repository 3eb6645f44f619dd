"""Modules for PyTorch's two exporters. `inputs.py` says what each parameter holds."""

import torch
import torch.nn.functional as F
from torch import nn
from torchvision import ops

from tests.exporters.inputs import weights


def _w(*shape):
    return torch.tensor(weights(*shape))


def _seeded(layer):
    for parameter in layer.parameters():
        parameter.data = _w(*parameter.shape) / 2
    return layer.eval()


def _assigned(x, index, value):
    x = x.clone()
    x[index] = value
    return x


def _ordered(boxes):
    return torch.cat([boxes[:, :2], boxes[:, :2] + boxes[:, 2:].abs() / 3], 1)


def _regions(boxes):
    return F.pad(_ordered(boxes), (1, 0))


LSTM = _seeded(nn.LSTM(8, 5, 2, batch_first=True, bidirectional=True))
GRU = _seeded(nn.GRU(8, 5, batch_first=True))
ATTENTION = _seeded(nn.MultiheadAttention(8, 2, batch_first=True))
ENCODER = _seeded(nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", norm_first=True))

ARITHMETIC = [
    lambda x, y: (x % y, torch.fmod(x, y), torch.div(x, y, rounding_mode="floor")),
    lambda a: (a // 4, a % -4, torch.fmod(a, 4), torch.div(a, -4, rounding_mode="trunc"), a / 4),
    lambda x: (x.round(), x.floor(), x.ceil(), x.sign()),
    lambda x, y: (torch.atan2(x, y), torch.lerp(x, y, 0.3), torch.maximum(x, y)),
    lambda x: (x.abs().log1p(), x.abs().rsqrt(), x.erf(), x.reciprocal()),
    lambda x, a: (x**3, 2**x, x**a, a**2),
    lambda x, y: (x.clamp(min=0.5), x.clamp(y, y + 1), x.clamp(1, -1)),
    lambda x: (x.isnan(), x.isinf(), x.isfinite(), x.nan_to_num(1.0, 2.0, 3.0)),
    lambda x, mask: (mask & (x > 0), mask ^ (x <= 1), ~mask | (x != 0), mask * x, mask.sum(1)),
    lambda x, a: (x.bool(), x.nan_to_num(0, 0, 0).int(), a.to(torch.uint8), a.double() / 3),
    lambda x: (F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.mish(x), F.glu(x)),
    lambda x: (F.softplus(x, 2), F.logsigmoid(x), F.hardswish(x), F.hardsigmoid(x), F.selu(x)),
    lambda x: (F.celu(x, 0.5), F.hardshrink(x), F.softshrink(x), F.prelu(x, _w(6)), F.relu6(x)),
    lambda x: torch.fake_quantize_per_tensor_affine(x, 0.2, 3, -128, 127),
]

REDUCTIONS = [
    lambda x: (x.sum(), x.mean(0), x.prod(1), x.amax((0, 1)), x.logsumexp(1)),
    lambda x: (x.max(1), x.min(0), x.argmax(), x.argmin(1, keepdim=True)),
    lambda x: (x.var(1), x.std(0, unbiased=False), torch.var_mean(x)),
    lambda x: (x.norm(dim=1), x.norm(1), torch.linalg.vector_norm(x, 3, 0), F.normalize(x)),
    lambda mask: (mask.any(1), mask.all(0), mask.any()),
    lambda x, a: (x.cumsum(0), a.cumsum(1), a.sum(0), a.amin(1)),
    lambda x: (x.softmax(0), x.log_softmax(-1), x.softmax(1).argmax(1)),
    lambda x: (x.sort(1).values, x.sort(0, descending=True).values, x.topk(2).values),
    lambda v: v.topk(v.shape[0] // 2 + 1, largest=False).values,
    lambda a: torch.unique(a, return_inverse=True, return_counts=True),
    lambda x, y: (torch.cdist(x, y + 5), F.cosine_similarity(x, y), F.pairwise_distance(x, y)),
    lambda x, columns: F.cross_entropy(x, columns[:, 0], _w(6).abs(), ignore_index=2),
    lambda x, y: (F.mse_loss(x, y), F.binary_cross_entropy_with_logits(x, y.sigmoid())),
]

INDEXING = [
    lambda x, y: x[x > y],
    lambda x: x[x[:, 0] > 0],
    lambda x: x[x[:, 0] > 1000].sum(0),
    lambda x: torch.cat([x[x[:, 0] > 1000], x]),
    lambda x, rows: (x[rows], x[-1 - rows, 1:3], x[rows, rows % 6], x.index_select(0, rows)),
    lambda seq, rows: seq[rows, :, rows],
    lambda x: (x[-1], x[:, ::2], x[1:-1], x[..., None, -2:], x[5:], x.flip(0, 1)),
    lambda x, n: (x[:n], x[:, n:], x[:, n]),
    lambda x, columns: (x.gather(1, columns), x.gather(1, columns[:1, :2])),
    lambda x, y, columns: (x.scatter_add(1, columns, y), x.scatter(1, columns[:, :1], 7.0)),
    lambda x, y, columns: x.scatter_reduce(1, columns, y, "amax"),
    lambda x, rows, v: x[:, 0].index_put((rows,), v, accumulate=True),
    lambda x, mask: (_assigned(x, mask, 0.5), x.masked_fill(mask, -torch.inf)),
    lambda x, y: _assigned(x, x > y, y[x > y]),
    lambda x, y: _assigned(x, (slice(1, None), slice(None, None, 2)), y[1:, :3]),
    lambda x, rows: _assigned(x, rows, 2.0),
    lambda x, y, mask: (x.masked_scatter(mask, y), x.masked_select(mask[:1])),
    lambda x: (x.relu().nonzero(), torch.where(x > 1)),
    lambda x: x.sum().nonzero(),
    lambda columns: (F.one_hot(columns, 6), F.embedding(columns, _w(6, 4))),
    lambda columns: F.embedding_bag(columns, _w(6, 4)),
    lambda x: torch.bucketize(x, torch.tensor([-1.0, 0.0, 0.5])),
    lambda x: (x.tril(-1), x.triu(2), x.diagonal(1)),
    lambda x, rows: x.repeat_interleave(2, 0)[rows],
    lambda v, rows: v.repeat_interleave(rows, 0),
]

SHAPES = [
    lambda x: x.unbind(1),
    lambda x: torch.stack(x.unbind(0)[::-1], 1),
    lambda x: (x.split(4, 1), x.split([1, 0, 5], 1), x.chunk(4, 1)),
    lambda x: torch.cat(x.split(1, 1)[::-1], 1),
    lambda v: v.chunk(2)[0],
    lambda x: torch.tensor_split(x, 4, 1),
    lambda x: torch.cat([torch.empty(0), x, x[:0]], 0),
    lambda x: torch.cat([torch.empty(0), x], 1),
    lambda x: (x.squeeze(0), x[:, :1].squeeze(), x.unsqueeze(-1).squeeze(-1)),
    lambda seq: seq.reshape(seq.shape[0], -1, 2, 4).permute(0, 2, 1, 3).flatten(2),
    lambda x: (x.repeat(2, 1, 2), x[:, None].expand(-1, 3, -1), x.roll((1, -2), (0, 1))),
    lambda x, v: torch.meshgrid(x[:, 0], v, indexing="ij"),
    lambda v: (torch.arange(v.shape[0]) / v.shape[0], torch.linspace(0, 1, v.shape[0])),
    lambda x, n: (torch.arange(n, 9, 2), x.new_ones(x.shape[0], 2), torch.eye(x.shape[0])),
    lambda v: v.unfold(0, 3, 2),
    lambda x: x.as_strided((2, 2), (1, 2), 1),
    lambda image: (F.pixel_shuffle(image, 2), F.pixel_unshuffle(image[..., :4, :6], 2)),
    lambda image: F.fold(F.unfold(image, 3, 2, 1), image.shape[2:], 3, 2, 1),
    lambda image: (F.pad(image, (1, -2, 0, 3), value=2), F.pad(image, (2, 1, 1, 0), "reflect")),
    lambda wave: (F.pad(wave, (3, 9), "replicate"), F.pad(wave, (1, 2), "circular")),
]

LAYERS = [
    lambda x, y: (x @ y.T, x @ y[0], torch.addmm(x, y, _w(6, 6), beta=0.5, alpha=2)),
    lambda seq: torch.einsum("bqd,bkd->bqk", seq, seq[:1]),
    lambda squares: (
        torch.einsum("bii->b", squares),
        torch.einsum("...ij,...jk", squares, squares),
    ),
    lambda squares: (squares.det(), torch.cross(squares, squares.flip(1), 2)),
    lambda image: F.conv2d(image, _w(6, 2, 3, 2), _w(6), (2, 1), (1, 2), (1, 2), 2),
    lambda wave: F.conv1d(wave, _w(3, 4, 4), padding="same"),
    lambda image: F.conv_transpose2d(image, _w(4, 3, 3, 3), _w(6), 2, 1, 1, 2),
    lambda volume: F.max_pool3d(F.conv3d(volume, _w(3, 2, 2, 3, 3), padding=1), 2),
    lambda image: F.max_pool2d(image, 3, 2, 1, ceil_mode=True, return_indices=True),
    lambda wave: (F.max_pool1d(wave, 2, 3, 1, ceil_mode=True), F.max_pool1d(wave, 2, 1, 0, 2)),
    lambda image: F.avg_pool2d(image, 3, 2, 1, ceil_mode=True),
    lambda image: F.avg_pool2d(image, 3, 2, 1, ceil_mode=True, count_include_pad=False),
    lambda image: (F.adaptive_avg_pool2d(image, 1), F.lp_pool2d(image, 2, 2)),
    lambda image: F.adaptive_avg_pool2d(image, (5, 3)),
    lambda image: F.batch_norm(image, _w(4), _w(4).abs(), _w(4), _w(4)),
    lambda image: (F.instance_norm(image), F.group_norm(image, 2, _w(4), _w(4))),
    lambda seq: F.layer_norm(seq, (8,), _w(8)),
    lambda image: F.local_response_norm(image, 3),
    lambda image: F.interpolate(image, scale_factor=0.7),
    lambda image: F.interpolate(image, (7, 5), mode="bilinear"),
    lambda image: F.interpolate(image, scale_factor=1.5, mode="bicubic", align_corners=True),
    lambda wave: F.interpolate(wave, scale_factor=2.5, mode="linear"),
    lambda image, grid: F.grid_sample(image, grid, align_corners=False),
    lambda image, grid: F.grid_sample(image, grid, "bicubic", "border", False),
    lambda image, grid: F.grid_sample(image, grid, "bicubic", "reflection", True),
    lambda image, grid: F.grid_sample(image, grid, "nearest", "reflection", False),
    lambda image, boxes: ops.roi_align(image[0, None], _regions(boxes), 2, 0.5),
    lambda image, boxes: ops.roi_align(
        image[0, None], _regions(boxes), (1, 3), 2.0, 2, aligned=True
    ),
    lambda image, boxes: ops.roi_pool(image[0, None], _regions(boxes), 2, 2.0),
    lambda boxes, v: ops.nms(_ordered(boxes), v, 0.05),
    lambda seq: LSTM(seq),
    lambda seq: GRU(seq),
    lambda seq: ATTENTION(seq, seq[:, :4], seq[:, :4]),
    lambda seq: ENCODER(seq),
    lambda seq: F.scaled_dot_product_attention(*[seq[:, None]] * 3, is_causal=True),
    lambda wave: torch.stft(wave[:, 0], 4, 2, window=_w(4), return_complex=False),
]


def branch_on_data(x):
    if x.sum() > 0:
        return x[:, :2] * 2
    return x - 1


def branch_on_size(x):
    if x.size(0) > 3:
        x = x[:3]
    return x.sum(0)


def loop_over_rows(x):
    total = torch.zeros(6)
    for i in range(x.size(0)):
        total = total * 0.5 + x[i]
    return total


def loop_from_a_scalar(x):
    total = torch.tensor(0.0)
    for i in range(x.size(0)):
        total = total + x[i]
    return total


def loop_into_a_list(x):
    rows = []
    for i in range(x.size(0)):
        rows.append(x[i] * i)
    return torch.stack(rows, 1)


def loop_that_grows_from_nothing(x, n):
    found = torch.zeros(0, 0)
    for i in range(int(n)):
        found = torch.cat([found, x + i])
    return found


def loop_that_squeezes(x):
    total = torch.zeros(1)
    for i in range(x.size(0)):
        total = total + x[: i + 1].squeeze(0).sum()
    return total


def loop_that_assigns(x):
    result = torch.zeros_like(x)
    for i in range(x.size(0)):
        if x[i, 0] > 0:
            result[i] = x[i].flip(0)
    return result


def loop_over_unbound_rows(x):
    total = torch.zeros(6)
    for row in x.unbind(0):
        total = total + row
    return total


def while_on_data(a):
    steps = torch.tensor(0)
    while a.abs().sum() > 3:
        a = torch.div(a, 2, rounding_mode="trunc")
        steps = steps + 1
    return a, steps


DYNAMO_CONTROL_FLOW = [
    lambda x: torch.cond(x.sum() > 0, lambda x: x.cos(), lambda x: x * 2, (x,)),
]
