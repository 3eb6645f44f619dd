"""Compiles a model ahead of time, into the cache."""

import argparse

import onnxjit

from .. import model, progress, report

EXAMPLES = (
    "onnxjit compile model.onnx --cache --dim batch:1",
    "onnxjit compile model.onnx --cache --cache-dir /opt/onnxjit --mcpu x86-64-v3",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    if not arguments.cache:
        raise onnxjit.InvalidInput("say where the compiled model goes: --cache")
    with progress.compiling(arguments.model):
        stats = onnxjit.cache.warm(arguments.model, **model.options(arguments))
    if arguments.json:
        print(report.as_json(stats))
    elif stats.cache_hit:
        print("already in the cache")
    else:
        took = report.duration(sum(stats.load_seconds.values()))
        weights = report.size(stats.weight_bytes)
        print(f"cached {stats.kernels_compiled} kernels and {weights} of weights in {took}")
