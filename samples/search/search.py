"""Finds the lines of a text file that are nearest in meaning to a question."""

import argparse
from pathlib import Path

import numpy as np
import onnxjit
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
BATCH_SIZE = 32


class Embedder:
    """One compile serves every batch size and length, so a batch is padded only to its longest."""

    def __init__(self) -> None:
        self._session = onnxjit.ExecutionSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        vocabulary = hf_hub_download(REPOSITORY, "tokenizer.json")
        tokenizer = Tokenizer.from_file(vocabulary)
        # From tokenizers 1.0 on, a tokenizer is compiled before it is used.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        """A vector of length one for each text."""
        encodings = map(self._tokenizer.encode, texts)
        rows = [list(x.ids)[: sum(x.attention_mask)] for x in encodings]  # Without their padding.
        order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        batches = (order[start : start + BATCH_SIZE] for start in range(0, len(order), BATCH_SIZE))
        vectors = np.concatenate([self._run([rows[i] for i in batch]) for batch in batches])
        return vectors[np.argsort(order)]

    def _run(self, rows: list[list[int]]) -> NDArray[np.float32]:
        ids = np.zeros((len(rows), max(map(len, rows))), np.int64)
        mask = np.zeros_like(ids)
        for index, row in enumerate(rows):
            ids[index, : len(row)] = row
            mask[index, : len(row)] = 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (states,) = self._session.run(feed)
        sums = states.sum(axis=1, where=mask[..., np.newaxis] == 1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def read_lines(path: Path) -> dict[int, str]:
    """Those that are not blank, by number."""
    content = path.read_bytes()
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    try:
        lines = content.decode(encoding).splitlines()
    except UnicodeDecodeError as error:
        raise SystemExit(f"error: {path} is neither UTF-8 nor UTF-16: {error}") from None
    return {number: line.strip() for number, line in enumerate(lines, start=1) if line.strip()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("question")
    parser.add_argument("--top", type=int, default=3, help="lines to show (default: 3)")
    arguments = parser.parse_args()

    lines = read_lines(arguments.file)
    if not lines:
        raise SystemExit(f"error: {arguments.file} has no text")
    vectors = Embedder().embed([arguments.question, *lines.values()])
    ranked = sorted(zip(vectors[1:] @ vectors[0], lines, strict=True), reverse=True)
    for similarity, number in ranked[: arguments.top]:
        print(f"{similarity:.3f}  {number}: {lines[number]}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, onnxjit.Error) as error:
        raise SystemExit(f"error: {error}") from None
