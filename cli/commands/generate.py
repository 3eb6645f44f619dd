"""Streams a language model's answer to a prompt, or chats with it."""

import argparse
import re
import sys
from collections.abc import Iterator
from typing import Any

import onnxjit

from .. import model, progress

EXAMPLES = (
    'onnxjit generate HuggingFaceTB/SmolLM2-135M-Instruct "Why is the sky blue?"',
    "onnxjit generate ./llama-int4 --temperature 0.7 --top-p 0.9",
    'onnxjit generate ./distilgpt2 "The ferry leaves" --max-tokens 40 --stop .',
)

_KEYWORDS = ("max_tokens", "temperature", "top_k", "top_p", "seed", "stop", "speculate")
# A model can write these, and a terminal would obey them.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", help="the model's folder, or a Hugging Face repository that has ONNX files")
    add("prompt", nargs="?", help="without one, each line of the input is a turn of a chat")
    add("--file", metavar="NAME", help="which of its ONNX files to load, as in onnx/model_q4.onnx")
    add("--system", metavar="TEXT", help="a system message to start the conversation with")
    add("--raw", action="store_true", help="continue the prompt, without the chat template")
    add("--max-tokens", type=int, default=512, metavar="N", help="of one answer (default: 512)")
    add("--temperature", type=float, metavar="T", help="default: 0, or 1 with --top-k or --top-p")
    add("--top-k", type=int, metavar="N", help="sample from so many of the likeliest tokens")
    add("--top-p", type=float, metavar="P", help="or from those with this share of the probability")
    add("--seed", type=int, metavar="N", help="make sampling repeatable")
    add("--stop", action="append", metavar="TEXT", help="end before this text; may be repeated")
    add(
        "--speculate",
        action=argparse.BooleanOptionalAction,
        help="guess tokens by prompt lookup (on by default)",
    )
    model.add_options(parser)


def execute(arguments: argparse.Namespace) -> None:
    with progress.compiling(arguments.folder):
        options = model.options(arguments)
        generator = onnxjit.Generator(arguments.folder, file=arguments.file, **options)
    how: dict[str, Any] = {name: getattr(arguments, name) for name in _KEYWORDS}
    if arguments.raw or not generator.has_chat_template:
        if arguments.prompt is None or arguments.system is not None:
            reason = "--raw leaves it out" if arguments.raw else "this model has none"
            raise onnxjit.InvalidInput(f"a chat and --system need a chat template, and {reason}")
        return _show(generator.generate(str(arguments.prompt), **how), generator)

    if arguments.system is not None:
        generator.messages.append({"role": "system", "content": arguments.system})
    for turn in _turns() if arguments.prompt is None else [arguments.prompt]:
        try:
            _show(generator.chat(turn, **how), generator)
        except KeyboardInterrupt:
            if arguments.prompt is not None or not sys.stdin.isatty():
                raise


def _turns() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if turn := line.removeprefix("\N{BYTE ORDER MARK}").strip():
            yield turn


def _show(pieces: Iterator[str], generator: onnxjit.Generator) -> None:
    is_terminal, encoding = sys.stdout.isatty(), sys.stdout.encoding
    try:
        for piece in pieces:
            text = _CONTROL_CHARACTERS.sub("", piece) if is_terminal else piece
            print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    finally:
        print(flush=True)
    print(_describe(generator.stats), file=sys.stderr)


def _describe(stats: onnxjit.GenerationStats) -> str:
    def rate(tokens: int, seconds: float) -> str:
        return f" at {tokens / seconds:.1f} tokens/s" if tokens > 0 and seconds > 0 else ""

    new = stats.prompt_tokens - stats.reused_tokens
    reused = f" after {stats.reused_tokens} reused" if stats.reused_tokens else ""
    # The first token comes with the prompt, and the stop token takes a step too.
    decoded = stats.generated_tokens - (stats.finish != "stop")
    return (
        f"[prompt: {new} tokens{rate(new, stats.prompt_seconds)}{reused}; "
        f"answer: {stats.generated_tokens} tokens{rate(decoded, stats.decode_seconds)}"
        f"{', cut off by --max-tokens' if stats.finish == 'length' else ''}]"
    )
