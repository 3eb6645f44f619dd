"""Compiles a model ahead of time: into a library as IBM zDLC does, or into the cache."""

import argparse
from collections.abc import Sequence
from typing import Any

import onnxjit
from onnxjit import zdlc

from .. import progress, report

EXAMPLES = (
    "onnxjit compile model.onnx",
    "onnxjit compile --EmitJNI --mtriple=s390x-ibm-loz --mcpu=z16 -o build/model model.onnx",
    "onnxjit compile model.onnx --cache --cache-dir /opt/onnxjit --mcpu x86-64-v3",
)


def parse(argv: Sequence[str], program: str = "onnxjit compile") -> argparse.Namespace:
    """Flags follow LLVM's rules, which argparse cannot."""
    examples = (example.replace("onnxjit compile", program) for example in EXAMPLES)
    parser = argparse.ArgumentParser(
        program,
        usage="%(prog)s [options] model",
        description=f"{__doc__}\n\n{zdlc.help_text()}",
        epilog="\n  ".join(("examples:", *examples)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    try:
        request = zdlc.parse(argv)
    except zdlc.UsageError as error:
        parser.error(str(error))
    if not argv or request.is_on("help"):
        parser.print_help()
        parser.exit()
    return argparse.Namespace(execute=execute, request=request)


def execute(arguments: argparse.Namespace) -> None:
    request: zdlc.Request = arguments.request
    if request.is_on("version"):
        print(f"onnxjit {onnxjit.__version__}")
    elif request.is_on("print-runtime-dir"):
        print(onnxjit.get_prefix())
    elif request.is_on("print-output-path"):
        print(zdlc.output_path(request))
    elif request.is_on("cache"):
        _fill_cache(request)
    elif request.is_on("json"):
        print(report.as_json({"output": str(zdlc.compile_model(request))}))
    elif request.values("onnx-op-stats"):
        zdlc.compile_model(request)  # The table is all that is printed, so programs can read it.
    else:
        zdlc.compile_model(request, lambda line: print(report.printable(line), flush=True))


def _fill_cache(request: zdlc.Request) -> None:
    if request.model is None:
        raise zdlc.UsageError("no model is given")
    if request.products:
        raise zdlc.UsageError(f"--cache makes no file, and --{request.products[0]} asks for one")
    names = (option.name for option in onnxjit.option_table())
    options: dict[str, Any] = {name: request.values(name) for name in names}
    options["mcpu"] = options["mcpu"] or request.values("march")
    with progress.compiling(request.model):
        stats = onnxjit.cache.warm(request.model, **options)
    if request.is_on("json"):
        print(report.as_json(stats))
    elif stats.cache_hit:
        print("already in the cache")
    else:
        took = report.duration(sum(stats.load_seconds.values()))
        weights = report.size(stats.weight_bytes)
        print(f"cached {stats.kernels_compiled} kernels and {weights} of weights in {took}")
