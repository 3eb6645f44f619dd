"""Continues a text with a language model, whose keys and values grow in place in a state.

The folder is what `optimum-cli export onnx --model distilbert/distilgpt2 FOLDER` writes.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import onnxjit
from tokenizers import Tokenizer


def greedy_tokens(session: onnxjit.ExecutionSession, prompt: list[int]) -> Iterator[int]:
    """The likeliest next token, again and again. The prompt is one run, and each token another."""
    state = session.create_state({"present.*": "past_key_values.*"})
    tokens, seen = prompt, 0
    while True:
        total = seen + len(tokens)
        feed = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(seen, total)[np.newaxis],
        }
        (logits,) = session.run({port.name: feed[port.name] for port in state.inputs}, state=state)
        tokens, seen = [int(logits[0, -1].argmax())], total
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=40, help="the most to add (default: 40)")
    arguments = parser.parse_args()

    config = json.loads((arguments.folder / "config.json").read_bytes())
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
        tokenizer = tokenizer.compile()
    prompt = tokenizer.encode(arguments.prompt).ids or [config["bos_token_id"]]
    room = config.get("n_positions", config.get("max_position_embeddings")) - len(prompt)
    if room <= 0:
        parser.error(f"the prompt has {len(prompt)} tokens, which leaves the model room for none")

    with onnxjit.ExecutionSession(arguments.folder / "model.onnx") as session:
        tokens = islice(greedy_tokens(session, prompt), max(min(arguments.tokens, room), 0))
        added = list(takewhile(lambda token: token != config["eos_token_id"], tokens))
    print(arguments.prompt + tokenizer.decode(added))


if __name__ == "__main__":
    try:
        main()
    except (OSError, onnxjit.Error) as error:
        raise SystemExit(f"error: {error}") from None
