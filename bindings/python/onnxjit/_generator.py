"""Text generation."""

import operator
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypedDict, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InvalidInput
from ._loading import PathLike
from ._session import ExecutionSession
from ._text.folder import Folder
from ._text.template import ChatTemplate, Message, named_tokens
from ._text.tokenizer import Tokenizer, until_stop

if TYPE_CHECKING:
    from typing_extensions import Unpack

Finish = Literal["stop", "length", "stopped"]
_FINISHES: tuple[Finish | None, ...] = (None, "stop", "length", "stopped")


class GenerationStats(NamedTuple):
    """A snapshot of a generator's latest generation."""

    finish: Finish | None
    """Why it has ended: at a stop token or string, at `max_tokens`, or by `rewind`."""
    prompt_tokens: int
    reused_tokens: int
    """Those of the prompt that were in the KV cache already."""
    generated_tokens: int
    drafted_tokens: int
    """Guessed by speculation."""
    accepted_tokens: int
    steps: int
    """Runs of the model."""
    largest_batch: int
    """The most generators that shared one of them."""
    prompt_seconds: float
    """Of the steps up to the first token."""
    decode_seconds: float


class Generation(TypedDict, total=False):
    """The keywords of `Generator.generate`."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None
    stop: str | Iterable[str]
    stop_tokens: Iterable[int] | None
    context_length: int | None
    speculate: bool
    timeout: float | None
    cancel: _native.CancelToken | None


class _Language(NamedTuple):
    """What a folder adds to its model."""

    tokenizer: Tokenizer
    template: ChatTemplate | None
    first_tokens: list[int]
    stop_tokens: list[int]
    context_length: int

    @classmethod
    def of(cls, folder: Folder) -> "_Language":
        tokenizer = Tokenizer(folder)
        last = tokenizer.special.get(named_tokens(folder).get("eos_token", ""))
        stop_tokens = folder.token_ids("eos_token_id") + ([] if last is None else [last])
        template, first = ChatTemplate.find(folder, tokenizer), folder.token_ids("bos_token_id")[:1]
        return cls(tokenizer, template, first, stop_tokens, folder.context_length())


class Generator:
    """One conversation with a language model.

    >>> generator = onnxjit.Generator("HuggingFaceTB/SmolLM2-135M-Instruct")
    >>> for text in generator.chat("Why is the sky blue?"):
    ...     print(text, end="")

    It serves one caller at a time. Make one for each conversation with `Generator(another)`: those
    of one session that are decoding at the same time share their steps. `copy.copy` forks one.

    Args:
        model: A session, for token ids alone; the model's folder, or the name of a repository on
            Hugging Face's hub; or another generator, whose session and tokenizer it shares.
        file: Which of a folder's ONNX files to load.
        **options: Those of `ExecutionSession`, for a folder.

    Raises:
        InvalidModel: A file is missing or faulty.
        Unsupported: The model is no decoder.
    """

    __module__ = "onnxjit"

    def __init__(
        self,
        model: "ExecutionSession | PathLike | Generator",
        *,
        file: str | None = None,
        **options: Any,
    ) -> None:
        self.session: ExecutionSession
        self._language: _Language | None
        if isinstance(model, (ExecutionSession, Generator)):
            if file or options:
                raise TypeError("options are for a folder: this model is loaded already")
            self.session = model.session if isinstance(model, Generator) else model
            self._language = model._language if isinstance(model, Generator) else None
        else:
            folder = Folder(os.fsdecode(model), file)
            self._language = _Language.of(folder)
            self.session = ExecutionSession(folder.model, **options)
        self.messages: list[Message] = []
        """The history of `chat`, which may be edited: start it with a system message."""
        self._native = _native.Generator(self.session._native)
        self._streams = 0
        self._met_stop_string = False

    @overload
    def generate(
        self, prompt: str | Sequence[Message], **how: "Unpack[Generation]"
    ) -> Iterator[str]: ...

    @overload
    def generate(
        self, prompt: Iterable[int] = (), **how: "Unpack[Generation]"
    ) -> Iterator[int]: ...

    def generate(self, prompt: Any = (), **how: "Unpack[Generation]") -> Iterator[Any]:
        """Makes `prompt` the whole text, and streams what follows it. An earlier stream ends.

        What the prompt shares with the text so far is not computed again.

        Args:
            prompt: Token ids, which give token ids; none stands for the text so far. A string is
                continued, and a list of messages answered, in pieces of text.
            max_tokens: The most to add.
            temperature: 0 takes the likeliest token. That is the default, or else 1 with `top_k`
                or `top_p`.
            top_k: Samples from so many of the likeliest tokens.
            top_p: Samples from the fewest tokens that have this share of the probability.
            seed: Makes sampling repeatable.
            stop: Strings before which a text ends.
            stop_tokens: Ids before which it ends; by default the folder's.
            context_length: The most tokens that the model takes in all; by default the folder's.
            speculate: Whether to guess tokens by prompt lookup, which changes only the speed.
            timeout: The seconds after which the stream is given up.
            cancel: A token with which another thread can stop it.

        Raises:
            InvalidInput: An argument is out of range, or the context is full.
            Cancelled: The token was cancelled, or the time ran out.
        """
        if unknown := how.keys() - Generation.__annotations__.keys():
            raise TypeError(f"generate() takes no argument {min(unknown)!r}")
        stop = how.get("stop") or ()
        stops = [stop] if isinstance(stop, str) else list(stop)
        if "" in stops:
            raise InvalidInput("a stop string is empty")
        if isinstance(prompt, str):
            language = self._needs_language()
            tokens = language.tokenizer.encode(prompt, adds_special_tokens=True)
            return self._text_after(tokens or language.first_tokens, tokens, stops, how)
        items = list(prompt)
        if items and isinstance(items[0], Mapping):
            template = self._needs_language().template
            if template is None:
                raise InvalidInput("the model has no chat template: give it a text to continue")
            return self._text_after(template.encode(items), [], stops, how)
        if stops:
            raise InvalidInput("stop strings need a prompt of text: give stop_tokens instead")
        return self._start(_token_ids(items), how)

    def chat(self, text: str, **how: "Unpack[Generation]") -> Iterator[str]:
        """Streams the answer to a user's message, and adds both to `messages`.

        An answer that is cut short stays as far as it got. If there is none, neither is added.
        """
        question = {"role": "user", "content": text}
        pieces = self.generate([*self.messages, question], **how)

        def recorded() -> Iterator[str]:
            answer = {"role": "assistant", "content": ""}
            for piece in pieces:
                if not answer["content"]:
                    self.messages += [question, answer]
                answer["content"] += piece
                yield piece

        return recorded()

    @property
    def has_chat_template(self) -> bool:
        return self._language is not None and self._language.template is not None

    @property
    def tokens(self) -> list[int]:
        """The prompt, and the tokens that were streamed since."""
        return self._native.tokens()

    @property
    def stats(self) -> GenerationStats:
        """What the latest generation has done so far."""
        finish, *figures = self._native.stats()
        return GenerationStats("stop" if self._met_stop_string else _FINISHES[finish], *figures)

    def rewind(self, length: int = 0) -> None:
        """Ends the generation, and keeps at most `length` of `tokens`."""
        if length < 0:
            raise InvalidInput(f"cannot rewind to {length} tokens")
        self._native.rewind(length)

    def logits(self, tokens: Iterable[int], positions: int = 1) -> NDArray[np.float32]:
        """Makes `tokens` the whole text, and returns the logits of its last `positions`."""
        return self._native.logits(_token_ids(tokens), positions)

    def __copy__(self) -> "Generator":
        """An independent generator with the same text, and a copy of its KV cache."""
        twin = object.__new__(type(self))
        messages = [dict(message) for message in self.messages]
        vars(twin).update(vars(self), _native=self._native.copy(), messages=messages)
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> "Generator":
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a generator belongs to its session: pickle its tokens or its messages")

    def _needs_language(self) -> _Language:
        if self._language is None:
            raise InvalidInput("a generator of a session takes token ids: load a folder for text")
        return self._language

    def _text_after(
        self, prompt: list[int], context: list[int], stops: list[str], how: Generation
    ) -> Iterator[str]:
        if not prompt:
            raise InvalidInput("the prompt has no tokens")
        tokens, stream = self._start(prompt, how), self._streams

        def pieces() -> Iterator[str]:
            yield from until_stop(self._needs_language().tokenizer.stream(tokens, context), stops)
            if stream == self._streams and self.stats.finish is None:
                self._native.rewind(len(self.tokens))
                self._met_stop_string = True

        return pieces()

    def _start(self, prompt: list[int], how: Generation) -> Iterator[int]:
        self._native.start(prompt, _settings(how, self._language))
        self._streams += 1
        self._met_stop_string = False
        stream, timeout, started = self._streams, how.get("timeout"), time.monotonic()

        def tokens() -> Iterator[int]:
            while stream == self._streams and how.get("max_tokens") != 0:
                left = None if timeout is None else timeout - (time.monotonic() - started)
                token = self._native.next(left, how.get("cancel"))
                if token is None:
                    return
                yield token

        return tokens()


def _token_ids(tokens: Iterable[int]) -> list[int]:
    ids = list(map(operator.index, tokens))
    if outside := [token for token in ids if not 0 <= token < 2**31]:
        raise InvalidInput(f"the token {outside[0]} is not in any vocabulary")
    return ids


def _settings(how: Generation, language: _Language | None) -> dict[str, object]:
    """As the native module takes them."""
    given: dict[str, Any] = {name: value for name, value in how.items() if value is not None}
    defaults: dict[str, Any] = {
        "max_tokens": 0,
        "temperature": 1 if given.keys() & {"top_k", "top_p"} else 0,
        "top_k": 0,
        "top_p": 1,
        "stop_tokens": language.stop_tokens if language else [],
        "context_length": language.context_length if language else 0,
        "speculate": True,
    }
    settings = defaults | given
    for name in ("max_tokens", "top_k", "context_length"):
        settings[name] = max(min(operator.index(settings[name]), 2**62), -(2**62))
    return settings | {
        "temperature": float(settings["temperature"]),
        "top_p": float(settings["top_p"]),
        "seed": operator.index(given["seed"]) % 2**64 if "seed" in given else None,
        "stop_tokens": _token_ids(settings["stop_tokens"]),
        "speculate": bool(settings["speculate"]),
    }
