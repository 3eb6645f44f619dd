"""Shows a model's inputs, outputs and operators, or a stage of its compilation."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import onnxjit

from .. import model, report

EXAMPLES = ("onnxjit inspect model.onnx", "onnxjit inspect model.onnx --dim batch:1 --asm")

_STAGES = {
    "graph": "the graph of fused kernels",
    "placement": "each node's device, and why it fell back",
    "program": "the steps and buffers of a run",
    "llvm": "the kernels' LLVM IR",
    "asm": "the kernels' assembly",
    "opencl": "the kernels' OpenCL C",
}
_VALUE_WIDTH = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    stages = parser.add_mutually_exclusive_group()
    for stage, meaning in _STAGES.items():
        stages.add_argument(
            f"--{stage}", dest="stage", action="store_const", const=stage, help=f"print {meaning}"
        )
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    options = model.options(arguments)
    text = onnxjit.dump(arguments.model, arguments.stage or "placement", **options)
    if arguments.stage == "placement":
        nodes = json.loads(text)
        rows = [list(node.values()) for node in nodes]
        print(
            report.as_json({"placement": nodes}) if arguments.json else report.table(rows, "<<<<")
        )
    elif arguments.stage:
        print(report.as_json({arguments.stage: text}) if arguments.json else text.rstrip("\n"))
    else:
        # A description needs no machine code.
        settings = model.unplaced(options, "interpreter")
        with onnxjit.ExecutionSession(arguments.model, **settings) as session:
            print((_as_json if arguments.json else _as_text)(session, json.loads(text)))


def _as_json(session: onnxjit.ExecutionSession, nodes: list[dict[str, Any]]) -> str:
    ports = {name: getattr(session, name) for name in ("inputs", "outputs", "overridable")}
    return report.as_json(ports | session.metadata._asdict() | {"placement": nodes})


def _as_text(session: onnxjit.ExecutionSession, nodes: list[dict[str, Any]]) -> str:
    metadata = session.metadata
    opsets = (f"{domain or 'ai.onnx'} {version}" for domain, version in metadata.opsets.items())
    facts = {
        "graph": metadata.graph_name,
        "producer": f"{metadata.producer_name} {metadata.producer_version}".strip(),
        "description": metadata.description,
        "IR version": str(metadata.ir_version),
        "opsets": ", ".join(opsets),
        "overridable": f"{len(session.overridable)} initialisers" if session.overridable else "",
    }
    sections = (
        _section("Model", ((name, value) for name, value in facts.items() if value)),
        _section("Properties", metadata.properties.items()),
        _section("Inputs", ((port.name, port.type) for port in session.inputs)),
        _section("Outputs", ((port.name, port.type) for port in session.outputs)),
        _section("Operators", sorted(metadata.operators.items(), key=lambda item: -item[1])),
        _section("Placement", _places(nodes)),
    )
    return "\n\n".join(filter(None, sections))


def _places(nodes: list[dict[str, Any]]) -> list[tuple[str, str]]:
    counts = Counter((node["type"], node["device"], node["reason"]) for node in nodes)
    return [
        (kind, f"{count} on {device}{reason and ': '}{reason}")
        for (kind, device, reason), count in counts.most_common()
    ]


def _section(title: str, rows: Iterable[Sequence[object]]) -> str:
    fitted = [(name, report.shortened(str(value), _VALUE_WIDTH)) for name, value in rows]
    return f"{title}\n{report.table(fitted, '<<', indent='  ')}" if fitted else ""
