"""A folder's tokenizer, in any version of the package `tokenizers`."""

import json
from collections.abc import Iterable, Iterator, Sequence

from .._errors import InvalidInput, InvalidModel
from .extras import import_extra
from .folder import Folder

# A token's text can depend on a few before it, as a leading space does.
_CONTEXT = 6
_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"


class Tokenizer:
    def __init__(self, folder: Folder) -> None:
        path = folder.require("tokenizer.json")
        # A prompt is neither padded nor cut short, whatever the file was saved with.
        definition = folder.settings(path.name) | {"padding": None, "truncation": None}
        package = import_extra("tokenizers")
        try:
            tokenizer = package.Tokenizer.from_str(json.dumps(definition))
        except Exception as error:  # It raises nothing narrower.
            raise InvalidModel(f"'{path}' is no tokenizer: {error}") from None
        # From version 1.0 on, a tokenizer is compiled before it is used.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        added = definition.get("added_tokens") or []
        self.special: dict[str, int] = {x["content"]: x["id"] for x in added if x["special"]}

    def encode(self, text: str, *, adds_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InvalidInput(f"the prompt is not valid Unicode: {error}") from None
        return list(self._tokenizer.encode(text, add_special_tokens=adds_special_tokens).ids)

    def encode_as_text(self, special: str) -> list[int]:
        """The ordinary tokens that spell a special one."""
        halves = (special[: len(special) // 2], special[len(special) // 2 :])
        return [x for half in halves for x in self.encode(half, adds_special_tokens=False)]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=True))

    def stream(self, tokens: Iterable[int], before: Sequence[int] = ()) -> Iterator[str]:
        """The text that each token adds. A character that spans tokens comes with the last."""
        window = list(before[-_CONTEXT:])
        shown, pending = self.decode(window), 0
        for token in tokens:
            window.append(token)
            text, pending = self.decode(window), pending + 1
            if text.endswith(_INCOMPLETE) and pending < _CONTEXT:
                continue
            yield text[len(shown) :]
            if self.decode(window[-pending:]):
                window = window[-pending:]
            shown, pending = self.decode(window), 0
        yield self.decode(window)[len(shown) :]


def until_stop(pieces: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
    """The text before the first of `stops`. What may be the start of one is held back."""
    held = ""
    for piece in pieces:
        held += piece
        if found := [held.index(stop) for stop in stops if stop in held]:
            held = held[: min(found)]
            break
        starts = (i for i in range(len(held)) if any(x.startswith(held[i:]) for x in stops))
        safe = next(starts, len(held))
        if safe > 0:
            yield held[:safe]
        held = held[safe:]
    if held:
        yield held
