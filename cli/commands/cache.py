"""Lists, prunes or clears the cache of compiled models, or prints its folder."""

import argparse
import time
from collections.abc import Sequence

from onnxjit import cache

from .. import report

EXAMPLES = ("onnxjit cache list", "onnxjit cache prune --cache-size 500M")

_NAME_WIDTH = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("list", "prune", "clear", "dir"))
    parser.add_argument("--cache-dir", metavar="DIR", help="the folder [$ONNXJIT_CACHE_DIR]")
    parser.add_argument(
        "--cache-size", metavar="SIZE", help="what prune leaves, such as 500M [$ONNXJIT_CACHE_SIZE]"
    )
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    if arguments.action == "dir":
        folder = cache.folder(arguments.cache_dir)
        print(report.as_json({"dir": folder}) if arguments.json else folder)
        return
    items = cache.items(arguments.cache_dir)
    if arguments.action == "list":
        print(report.as_json(items) if arguments.json else _listing(items))
        return
    cache.prune(arguments.cache_dir, 0 if arguments.action == "clear" else arguments.cache_size)
    kept = {item.path for item in cache.items(arguments.cache_dir)}
    removed = [item for item in items if item.path not in kept]
    print(report.as_json(removed) if arguments.json else f"removed {_total(removed)}")


def _listing(items: Sequence[cache.CacheItem]) -> str:
    if not items:
        return "the cache is empty"
    rows = [
        (
            item.kind,
            report.shortened(item.model, _NAME_WIDTH),
            item.cpu,
            report.size(item.bytes),
            time.strftime("%Y-%m-%d %H:%M", time.localtime(item.last_used)),
        )
        for item in items
    ]
    headings = ("kind", "model", "cpu", "size", "last used")
    return f"{report.table([headings, *rows], '<<<><')}\n{_total(items)}"


def _total(items: Sequence[cache.CacheItem]) -> str:
    noun = "item" if len(items) == 1 else "items"
    return f"{len(items)} {noun}, {report.size(sum(item.bytes for item in items))}"
