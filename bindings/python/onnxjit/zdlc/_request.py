"""A command line, read by LLVM's rules."""

import difflib
import os
import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from .._errors import InvalidInput
from .._tools import option_table
from . import _flags
from ._flags import Flag

_TRUTHS = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}
_HELP_COLUMN = 32
_HELP_WIDTH = 100


class UsageError(InvalidInput):
    """The command line makes no sense."""


@dataclass
class Request:
    """What a command line asks for. Switches have the value "true" or "false"."""

    model: str | None = None
    settings: list[tuple[str, str]] = field(default_factory=list)
    """In order, by the names without dashes."""

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.settings if key == name]

    def value(self, name: str, default: str = "") -> str:
        return [default, *self.values(name)][-1]

    def is_on(self, name: str) -> bool:
        return self.value(name) == "true"

    def among(self, flags: Iterable[Flag]) -> list[tuple[str, str]]:
        names = {flag.name for flag in flags}
        return [setting for setting in self.settings if setting[0] in names]

    @property
    def products(self) -> list[str]:
        """The --Emit flags that were given, in order."""
        known = (*_flags.PRODUCTS, *_flags.ACCELERATOR_PRODUCTS)
        return [name for name, value in self.settings if name in known and value == "true"]


def session_flags() -> list[Flag]:
    return [Flag(option.name, option.value_name, option.help) for option in option_table()]


def parse(arguments: Sequence[str]) -> Request:
    """Reads the flags of ONNX_MLIR_FLAGS, and then `arguments`."""
    request = _read(arguments)
    variable = request.value("customEnvFlags", "ONNX_MLIR_FLAGS")
    if request.values("customEnvFlags") and variable not in os.environ:
        raise UsageError(f"--customEnvFlags names the variable {variable}, which is not set")
    try:
        earlier = _read(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        raise UsageError(f"{variable}: {error}") from None
    return Request(request.model or earlier.model, earlier.settings + request.settings)


def _known_flags() -> dict[str, Flag]:
    products = map(Flag, (*_flags.PRODUCTS, *_flags.ACCELERATOR_PRODUCTS))
    flags = (*_flags.IGNORED, *session_flags(), *products, *_flags.NEEDLESS, *_flags.FLAGS)
    aliases = {f"nnpa-{flag.name}": flag for flag in flags if flag.name.endswith("placement-file")}
    return {flag.name: flag for flag in flags} | aliases | {"h": Flag("help")}


def _read(arguments: Sequence[str]) -> Request:
    known = _known_flags()
    settings = []
    models: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            models.extend(words)
        elif word.startswith("-") and word != "-":
            settings.append(_read_flag(word, words, known))
        else:
            models.append(word)
    if len(models) > 1:
        raise UsageError(f"expected one model, but got {' and '.join(map(repr, models))}")
    return Request(models[0] if models else None, settings)


def _read_flag(word: str, rest: Iterator[str], known: dict[str, Flag]) -> tuple[str, str]:
    name, equals, value = re.sub("^--?", "", word).partition("=")
    flag = known.get(name)
    if flag is None:
        opposite = known.get(name.removeprefix("no-"))
        if opposite and not opposite.value_name and not equals:
            return opposite.name, "false"
        if word[1] in _flags.JOINED:
            return word[1], word[2:]
        raise UsageError(f"unknown flag '{word}'{_suggestion(name, known)}")
    if flag.value_name is None:
        if equals and value.lower() not in _TRUTHS:
            raise UsageError(f"--{name} takes true or false, but got '{value}'")
        return flag.name, str(_TRUTHS.get(value.lower(), True)).lower()
    given = value if equals or flag.value_name.startswith("[") else next(rest, None)
    if given is None:
        raise UsageError(f"{word} needs a value: {flag.value_name}")
    return flag.name, given


def _suggestion(name: str, known: Iterable[str]) -> str:
    spellings = {other.lower(): other for other in known}
    close = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.5)
    return f"; did you mean '--{spellings[close[0]]}'?" if close else "; --help lists the flags"


def help_text() -> str:
    """The flags and their meanings."""
    own = {flag.name for flag in _flags.FLAGS}
    products = [Flag(name, None, product.help) for name, product in _flags.PRODUCTS.items()]
    levels = Flag("O0 to --O3", None, "Accepted: the code is always optimised.")
    sections = {
        "what to make": products,
        "options": [levels, *_flags.FLAGS],
        "session options": [flag for flag in session_flags() if flag.name not in own],
    }
    return "\n\n".join(
        "\n".join((f"{title}:", *map(_help_line, flags))) for title, flags in sections.items()
    )


def _help_line(flag: Flag) -> str:
    usage = f"  {'-' if len(flag.name) == 1 else '--'}{flag.name} {flag.value_name or ''}".rstrip()
    margin = " " * _HELP_COLUMN
    text = textwrap.fill(flag.help, _HELP_WIDTH, initial_indent=margin, subsequent_indent=margin)
    return usage + (text[len(usage) :] if len(usage) < _HELP_COLUMN - 1 else f"\n{text}")
