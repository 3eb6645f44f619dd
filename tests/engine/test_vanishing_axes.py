"""An axis of at most one element is indexed by a plain 0, which is out of range if it has none."""

import numpy as np
import onnxjit
import pytest

from tests.engine.guard_pages import SIDES, guarded
from tests.operators.support import BACKENDS, assert_same, random, text_model

# `a` is x[:1], of the shape [0 or 1, 32, 32], and `w` has the shape [m, 32, 32].
READERS = {
    "the right operand of a product": ("y = MatMul(w, a)", lambda a, w: w @ a),
    "the left operand of a product": (
        "t = Transpose<perm = [0, 2, 1]>(a)  y = MatMul(t, w)",
        lambda a, w: a.swapaxes(1, 2) @ w,
    ),
    "a sum over it": ("s = Add(a, w)  y = ReduceSum(s, zero)", lambda a, w: (a + w).sum(0)[None]),
    "a sum over all": ("s = Mul(a, w)  y = ReduceSum<keepdims = 0>(s)", lambda a, w: (a * w).sum()),
    "two reductions over it": (
        "s = Add(a, w)  y = ReduceLogSumExp<keepdims = 0>(s, zero)",
        lambda a, w: np.logaddexp.reduce(a + w),
    ),
    "a softmax over it": (
        "s = Add(a, w)  y = Softmax<axis = 0>(s)",
        lambda a, w: np.exp(a + w) / np.exp(a + w).sum(axis=0),
    ),
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("reader", READERS)
def test_reads_nothing_of_an_empty_one(reader, backend):
    nodes, formula = READERS[reader]
    model = text_model(f"""g (float[n, 32, 32] x, float[m, 32, 32] w) => (y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{ a = Slice(x, zero, one)  {nodes} }}""")
    session = onnxjit.ExecutionSession(model, backend=backend)
    for n, m in (3, 1), (1, 4), (0, 0), (0, 1), (2, 0):
        x, w = (np.rint(random(size, 32, 32, low=-3, high=3)) for size in (n, m))
        for side in SIDES:
            (y,) = session.run([guarded(x, side), guarded(w, side)])
            assert_same(y, np.asarray(formula(x[:1], w)), 1e-5, 1e-6)
