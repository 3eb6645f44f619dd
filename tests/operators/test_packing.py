"""Pack and Unpack, at widths that do and do not divide a word."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.operators.support import check, check_fails, node_model, random, reference


@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
@pytest.mark.parametrize(
    ("radix", "group_size"), [(2, 1), (8, 1), (256, 1), (3, 5), (5, 3), (3, 39)]
)
def test_there_and_back(word, radix, group_size):
    codes = random(83, 2, dtype=np.uint8, low=0, high=radix)
    attributes = {"axis": 0, "radix": radix, "group_size": group_size}
    packing = node_model("Pack", codes, output_type=word, **attributes)
    (words,) = reference(*packing)
    check(*packing, words, forms=["symbolic"])
    check(*node_model("Unpack", words, np.int64(83), **attributes), codes, forms=["symbolic"])


def test_the_count_must_fit_the_words():
    model = node_model("Unpack", np.uint8([1, 2]), np.int64(6), bits=3)
    check_fails(*model, "the number of words")
