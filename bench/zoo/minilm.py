"""all-MiniLM-L6-v2, with its trained weights, and real sentences for it to embed."""

import shutil
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.random import Generator
from tokenizers import CompiledTokenizer, Tokenizer

from bench.zoo.inputs import Feed

REPOSITORY = "Xenova/all-MiniLM-L6-v2"

SENTENCES = (
    "The ferry leaves at dawn unless the fog is too thick to see the harbour lights.",
    "Knead the dough for ten minutes, then let it rise somewhere warm until it has doubled.",
    "My card was charged twice for the same order, and I would like one payment refunded.",
    "A compiler turns a program written for people into instructions that a machine can run.",
    "Glaciers carved this valley long before the first shepherds brought their flocks here.",
    "The goalkeeper saved two penalties, but her team still lost in the last minute.",
    "Interest rates were left unchanged, although prices rose faster than anyone had expected.",
    "Take one tablet with water after each meal, and call the clinic if the fever returns.",
    "He tuned the old piano by ear while the rain drummed on the roof of the empty hall.",
    "Bees tell each other where the flowers are by dancing in the darkness of the hive.",
    "Could you move our meeting to Thursday afternoon, since my flight has been delayed?",
    "The telescope found water vapour in the atmosphere of a small and distant planet.",
)


def download(file: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(REPOSITORY, file), path)


def sentences(rng: Generator, length: int, batch: int = 1) -> Feed:
    """As in a real batch, the first text fills its row and the others may end in padding."""
    ids = np.zeros((batch, length), np.int64)
    mask = np.zeros_like(ids)
    for row in range(batch):
        used = length if row == 0 else int(rng.integers((length + 1) // 2, length + 1))
        ids[row, :used] = _passage(rng, used)
        mask[row, :used] = 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def _passage(rng: Generator, length: int) -> list[int]:
    """Shuffled sentences, cut to exactly `length` tokens with the end marker last."""
    source = cycle(rng.permutation(SENTENCES))
    text = ""
    while True:
        text += f" {next(source)}"
        *tokens, end = _tokenizer().encode(text, padding=None, truncation=None).ids
        if len(tokens) >= length - 1:
            return [*tokens[: length - 1], end]


@cache
def _tokenizer() -> CompiledTokenizer:
    return Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
