"""`embed.py RESULTS MODEL TOKENIZER TEXT...` embeds texts with MiniLM, singly and in batches."""

import sys

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

output, model, vocabulary, *texts = sys.argv[1:]
session = onnxruntime.InferenceSession(model)
tokenizer = Tokenizer.from_file(vocabulary).compile()


def embed(batch: list[str]) -> np.ndarray:
    rows = [tokenizer.encode(text, padding=None).ids for text in batch]
    ids = np.array([np.pad(row, (0, max(map(len, rows)) - len(row))) for row in rows], np.int64)
    mask = (ids != 0).astype(np.int64)
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (states,) = session.run(None, feed)
    sums = (states * mask[..., None].astype(states.dtype)).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


passages = [" ".join(texts[start : start + 5]) for start in range(4)]
np.savez(
    output,
    single=np.concatenate([embed([text]) for text in texts]),
    batch=embed(texts),
    passages=embed(passages),
)
