"""A folder's chat template. It is a stranger's program, so it runs in Jinja's sandbox."""

import datetime
import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from .._errors import InvalidInput, InvalidModel
from .extras import import_extra
from .folder import Folder
from .tokenizer import Tokenizer

Message = Mapping[str, Any]


class ChatTemplate:
    def __init__(self, source: str, folder: Folder, tokenizer: Tokenizer) -> None:
        environment = import_extra("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(
            named_tokens(folder),
            raise_exception=_refuse,
            strftime_now=lambda form: datetime.datetime.now().strftime(form),
        )
        # This tag marks what a trainer learns from, and prints its body.
        source = re.sub(r"({%[-+]?\s*(?:end)?)generation\b", r"\1with", source)
        try:
            self._template = environment.from_string(source)
        except import_extra("jinja2").TemplateError as error:
            raise InvalidModel(f"the chat template is not valid: {error}") from None
        self._tokenizer = tokenizer
        longest_first = sorted(tokenizer.special, key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @classmethod
    def find(cls, folder: Folder, tokenizer: Tokenizer) -> "ChatTemplate | None":
        source: Any = (
            folder.text("chat_template.jinja")
            or folder.settings("tokenizer_config.json").get("chat_template")
            or folder.settings("chat_template.json").get("chat_template")
        )
        if isinstance(source, list):
            source = next((x.get("template") for x in source if x.get("name") == "default"), None)
        return cls(source, folder, tokenizer) if isinstance(source, str) else None

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """The tokens of a conversation, up to the start of the assistant's turn.

        A special token that a message spells out stays text, so no user can end a turn.
        """
        mark = f"\ue000{os.urandom(8).hex()}\ue001"

        def marked(value: Any) -> Any:
            if isinstance(value, str):
                return self._special.sub(lambda token: mark + token[0] + mark, value)
            if isinstance(value, Mapping):
                return {key: marked(item) for key, item in value.items()}
            return list(map(marked, value)) if isinstance(value, (list, tuple)) else value

        try:
            text = self._template.render(messages=marked(messages), add_generation_prompt=True)
        except InvalidInput:
            raise
        except Exception as error:  # A template can raise whatever Python's operators do.
            raise InvalidModel(f"the chat template failed: {error}") from None
        tokens = []
        for index, part in enumerate(text.split(mark)):
            if index % 2 == 0:
                tokens += self._tokenizer.encode(part, adds_special_tokens=False)
            else:
                tokens += self._tokenizer.encode_as_text(part)
        return tokens


def named_tokens(folder: Folder) -> dict[str, str]:
    """The text of "eos_token" and its kin."""
    settings = folder.settings("special_tokens_map.json") | folder.settings("tokenizer_config.json")
    tokens = {
        name: value.get("content") if isinstance(value, dict) else value
        for name, value in settings.items()
    }
    return {name: x for name, x in tokens.items() if name.endswith("_token") and isinstance(x, str)}


def _refuse(message: str) -> NoReturn:
    raise InvalidInput(f"the chat template refuses these messages: {message}")


def _to_json(value: object, **options: Any) -> str:
    """Jinja's own filter escapes HTML."""
    options.setdefault("ensure_ascii", False)
    return json.dumps(value, **options)
