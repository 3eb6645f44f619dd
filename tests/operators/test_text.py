"""Operators on text."""

from typing import Any

import numpy as np
import onnxjit
import pytest

from tests.operators.support import check, check_fails, node_model, onnx_runtime, random

TEXTS = np.array([["  Größe  und\u2003Maß ", ""], ["a,b;;cd, ef", "ПРИВЕТ, мир"]], object)


@pytest.mark.parametrize(
    "options", [{}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": ", ", "maxsplit": 0}]
)
def test_string_split(options: dict[str, Any]) -> None:
    check(*node_model("StringSplit", TEXTS, outputs=2, **options))


def test_string_concat_broadcasts() -> None:
    check(*node_model("StringConcat", TEXTS[:, :1], TEXTS[1]), TEXTS[:, :1] + TEXTS[1])


def test_normalizer_knows_the_case_of_other_alphabets() -> None:
    words = np.array([["Été", "МИР", "the end", "The"]], object)
    model = node_model("StringNormalizer", words, case_change_action="LOWER", stopwords=["THE"])
    check(*model, np.array([["été", "мир", "the end"]], object))


def test_a_bad_pattern_fails_the_load() -> None:
    model = node_model("RegexFullMatch", TEXTS, pattern="(")
    check_fails(*model, "'node'", onnxjit.InvalidModel)


@pytest.mark.parametrize(
    "options",
    [
        {"separators": [""], "mincharnum": 1, "mark": 1},
        {"separators": [" ", "[,;]"], "mincharnum": 1, "mark": 0},
        {"separators": [";+", " "], "mincharnum": 3, "mark": 1},
        {"tokenexp": r"\pL+", "mincharnum": 2, "mark": 0},
        {"tokenexp": "[a-z]|[a-z][a-z]", "mincharnum": 1, "mark": 0},
    ],
)
def test_tokenizer(options: dict[str, Any]) -> None:
    check(*node_model("com.microsoft.Tokenizer", TEXTS, pad_value="#", **options), onnx_runtime)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest"), [(1, 3), (2, 2)])
def test_tf_idf_vectorizer(mode: str, shortest: int, longest: int) -> None:
    model = node_model(
        "TfIdfVectorizer",
        random(3, 20, low=0, high=3, dtype=np.int32),
        opset=9,
        mode=mode,
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=2,
        pool_int64s=[0, 2, 0, 1, 1, 1, 0, 1, 2],
        ngram_counts=[0, 2, 6],
        ngram_indexes=[4, 1, 2, 3, 0],
        weights=[0.5, 2.0, 3.0, 4.0, 5.0],
    )
    check(*model, onnx_runtime)
