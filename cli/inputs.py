"""A run's inputs as arguments: read from files, or else made up."""

import argparse
import os
import re
from collections.abc import Container, Iterator
from typing import Any

import numpy as np
import onnxjit
from numpy.typing import NDArray

from . import kv_cache, tensor_files

Feed = dict[str, Any]

_HINT = "the inputs were made up: give files, or set their sizes with --dim or --shape"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="[NAME=]FILE",
        help="a .npz file of named inputs, or a .npy or ONNX .pb tensor for the input NAME or else "
        "for the next one; without any, inputs are random and their dynamic sizes 1",
    )
    parser.add_argument("--seed", type=int, default=0, help="of random inputs (default: 0)")


def load(arguments: argparse.Namespace, session: onnxjit.ExecutionSession) -> Feed:
    if not arguments.inputs:
        generator = np.random.default_rng(abs(arguments.seed))
        sizes = kv_cache.fixed_sizes(session)
        arguments.hint = _HINT
        return {port.name: _random(port, sizes, generator) for port in session.inputs}

    dtypes = {port.name: port.dtype for port in (*session.inputs, *session.overridable)}
    given = [pair for argument in arguments.inputs for pair in _read(argument, dtypes)]
    feed: Feed = {}
    for name, array in given:
        if name in feed:
            raise onnxjit.InvalidInput(f"input '{name}' is given twice")
        if name is not None:
            feed[name] = array
    nameless = [array for name, array in given if name is None]
    free = [port.name for port in session.inputs if port.name not in feed]
    if len(nameless) > len(free):
        raise onnxjit.InvalidInput(
            f"wrong number of inputs: expected {len(session.inputs)}, but got {len(given)}"
        )
    feed.update(zip(free, nameless, strict=False))
    feed = {name: tensor_files.typed(array, dtypes.get(name)) for name, array in feed.items()}
    return feed | kv_cache.empty_pasts(session, feed)


def _read(argument: str, names: Container[str]) -> Iterator[tuple[str | None, NDArray[Any]]]:
    name, equals, path = argument.partition("=")
    if equals and not os.path.exists(argument):
        yield name, tensor_files.read_one(path)
    elif tensor_files.extension(argument) == ".npz":
        for key, array in tensor_files.read_archive(argument).items():
            # `np.savez(file, x, y)` calls its arrays "arr_0" and "arr_1", in that order.
            yield None if key not in names and re.fullmatch(r"arr_\d+", key) else key, array
    else:
        array, own = tensor_files.read_one(argument), tensor_files.own_name(argument)
        yield own if own in names else None, array


def _random(port: onnxjit.Port, sizes: dict[str, int], generator: np.random.Generator) -> object:
    shape = [
        size if isinstance(size, int) else sizes.get(size or "", 1) for size in port.shape or []
    ]
    element: object = _random_array(port.dtype, shape, generator)
    if port.name.endswith("attention_mask"):  # One that hides every token is no valid input.
        element = np.ones(shape, port.dtype)
    if port.key_dtype is not None:
        key = _random_array(port.key_dtype, [], generator).item()
        element = {key: _random_array(port.dtype, [], generator).item()}
    return [element] if port.kind == "sequence" else element


def _random_array(
    dtype: np.dtype[Any], shape: list[int], generator: np.random.Generator
) -> NDArray[Any]:
    if "float" in dtype.name or dtype.kind == "c":
        return generator.random(shape).astype(dtype)
    # Integers are often indices or masks, for which these two values are the safest.
    bits = generator.integers(0, 2, shape)
    return bits.astype(str if dtype.kind == "O" else dtype)
