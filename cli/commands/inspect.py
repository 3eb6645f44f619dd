"""Shows a model's inputs, outputs and operators, or a stage of its compilation."""

import argparse
from collections.abc import Iterable, Sequence

import onnxjit

from .. import model, report

EXAMPLES = ("onnxjit inspect model.onnx", "onnxjit inspect model.onnx --dim batch:1 --asm")

_STAGES = {
    "graph": "the graph of fused kernels",
    "program": "the steps and buffers of a run",
    "llvm": "the kernels' LLVM IR",
    "asm": "the kernels' assembly",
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
    if arguments.stage:
        text = onnxjit.dump(arguments.model, arguments.stage, **model.options(arguments))
        print(report.as_json({arguments.stage: text}) if arguments.json else text.rstrip("\n"))
        return

    # A description needs no machine code.
    options = model.options(arguments)
    options["backend"] = options["backend"] or "interpreter"
    with onnxjit.ExecutionSession(arguments.model, **options) as session:
        print(_as_json(session) if arguments.json else _as_text(session))


def _as_json(session: onnxjit.ExecutionSession) -> str:
    ports = {name: getattr(session, name) for name in ("inputs", "outputs", "overridable")}
    return report.as_json(ports | session.metadata._asdict())


def _as_text(session: onnxjit.ExecutionSession) -> str:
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
    )
    return "\n\n".join(filter(None, sections))


def _section(title: str, rows: Iterable[Sequence[object]]) -> str:
    fitted = [(name, report.shortened(str(value), _VALUE_WIDTH)) for name, value in rows]
    return f"{title}\n{report.table(fitted, '<<', indent='  ')}" if fitted else ""
