"""The code blocks of the README and the docs, and what the comments before them ask for."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.bindings.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SURROUNDINGS = Path(__file__).parent / "surroundings"
NOT_CODE = {"", "text", "json", "csv"}
SUFFIXES = {"python": ".py", "sh": ".sh", "c": ".c", "cpp": ".cpp", "java": ".java"}

_BLOCK = re.compile(
    r"^(?: *<!-- example: (?P<notes>[^\n]*?) -->\n+)?(?P<indent> *)```(?P<language>[^\n]*)\n"
    r"(?P<code>.*?)^(?P=indent)```$",
    re.MULTILINE | re.DOTALL,
)
_MARKER = re.compile(r"^( *)(?:#|//) EXAMPLE\n", re.MULTILINE)
_PREAMBLE = re.compile(r"^(?:#include .*|import .*;)\n", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    place: str
    suffix: str
    program: str
    is_slow: bool
    needs_clone: bool


def examples_of(page: Path) -> list[Example]:
    text = page.read_text()
    examples = []
    latest: dict[tuple[str, str | None], str] = {}
    for block in _BLOCK.finditer(text):
        language = block["language"]
        if language in NOT_CODE:
            continue
        line = text.count("\n", 0, block.start("code"))
        place = f"{page.name}:{line}"
        notes = block["notes"].split(", ") if block["notes"] else []
        around = next((note[3:] for note in notes if note.startswith("in ")), None)
        if unknown := set(notes) - {"full", "clone", "continued", f"in {around}"}:
            raise ValueError(f"{place}: unknown notes {unknown}; see docs/developing.md")

        code = textwrap.dedent(block["code"])
        if "continued" in notes:
            code = latest[language, around] + code
        latest[language, around] = code
        suffix, program = _whole_program(place, language, code, around)
        is_slow = "full" in notes or "clone" in notes
        examples.append(Example(place, suffix, program, is_slow, "clone" in notes))
    return examples


def _whole_program(place: str, language: str, code: str, around: str | None) -> tuple[str, str]:
    if around is None:
        if language not in SUFFIXES:
            raise ValueError(f"{place}: a block of {language} needs surroundings that can run it")
        if language in ("python", "sh") or " main(" in code:
            return SUFFIXES[language], code
        around = f"statements{SUFFIXES[language]}"

    file = SURROUNDINGS / around
    before, indent, after = _MARKER.split(file.read_text())
    if file.suffix in (".c", ".cpp", ".java"):
        before = "".join(_PREAMBLE.findall(code)) + before
        code = _PREAMBLE.sub("", code)
    return file.suffix, before + textwrap.indent(code, indent) + after
