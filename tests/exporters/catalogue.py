"""Lists the modules of a file in `modules/` by parsing it, which needs none of its imports.

A module is a public function, or a lambda in a top-level list. Its parameters name its inputs.
"""

import ast
import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.zoo.folders import CACHE

HERE = Path(__file__).parent

EXPORTERS = {
    "torchscript": "pytorch",
    "dynamo": "pytorch",
    "tf2onnx": "tensorflow",
    "paddle2onnx": "paddle",
    "skl2onnx": "scikit_learn",
}


@dataclass(frozen=True)
class Case:
    exporter: str
    dynamic: bool
    name: str
    variable: str
    """The function's name, or that of the list which holds it."""
    position: int | None
    source: str
    """All that the export depends on."""

    @property
    def folder(self) -> Path:
        key = hashlib.sha256(f"{self.dynamic} {self.source}".encode()).hexdigest()
        return CACHE / "exports" / self.exporter / key[:20]

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def outcome(self) -> Path:
        """A pickle of the feeds and results by label, or of the exporter's error. Written last."""
        return self.folder / "outcome.pickle"

    def __str__(self) -> str:
        return f"{self.exporter}-{'dynamic' if self.dynamic else 'fixed'}-{self.name}"


def _parse(*path: str) -> ast.Module:
    return ast.parse(HERE.joinpath(*path).read_text())


@cache
def cases_of(exporter: str) -> list[Case]:
    file = f"{EXPORTERS[exporter]}.py"
    shared = [_parse("inputs.py"), _parse("drivers", "common.py"), _parse("drivers", file)]
    shared_source = "".join(map(ast.unparse, shared))
    definitions = {}
    modules = []
    for statement in _parse("modules", file).body:
        match statement:
            case ast.Assign([ast.Name(variable)], ast.List(lambdas)):
                modules += [(ast.unparse(f.body), variable, i, f) for i, f in enumerate(lambdas)]
            case ast.FunctionDef(name) if not name.startswith("_"):
                modules.append((name, name, None, statement))
            case ast.Assign([ast.Name(name)]) | ast.FunctionDef(name):
                definitions[name] = statement

    def source_of(node: ast.AST) -> str:
        used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} & {*definitions}
        needed = [definitions[name] for name in sorted(used) if definitions[name] is not node]
        return ast.unparse(node) + "".join(map(source_of, needed))

    return [
        Case(exporter, dynamic, name, variable, position, shared_source + source_of(node))
        for name, variable, position, node in modules
        for dynamic in (False, True)
    ]
