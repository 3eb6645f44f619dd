"""The disk cache of compiled models. The options are those of `ExecutionSession`."""

import os

from . import _native
from ._loading import PathLike, Settings, Shapes
from ._records import CacheItem, Stats

__all__ = ["CacheItem", "clear", "folder", "items", "prune", "warm"]


def warm(
    path: PathLike, *, shapes: Shapes | None = None, flags: str = "", **options: object
) -> Stats:
    """Compiles a model into the cache, for any user who can reach its folder.

    With `mcpu`, the entry serves every machine that has that CPU's features, which this one need
    not. Raises `RunError` if the entry cannot be stored.
    """
    return _native.cache_warm(os.fsencode(path), Settings.of(flags, shapes, **options).native())


def folder(cache_dir: PathLike | None = None) -> str:
    """Where this user's entries go."""
    return _native.cache_folder(_options(cache_dir))


def items(cache_dir: PathLike | None = None) -> list[CacheItem]:
    """What this user has in the cache, the most recently used first."""
    return _native.cache_list(_options(cache_dir))


def prune(cache_dir: PathLike | None = None, cache_size: int | str | None = None) -> None:
    """Removes the least recently used items beyond the cache's size, such as "500M"."""
    _native.cache_prune(_options(cache_dir, cache_size))


def clear(cache_dir: PathLike | None = None) -> None:
    """Removes all of this user's items. Sessions that use them carry on."""
    prune(cache_dir, cache_size=0)


def _options(cache_dir: PathLike | None, cache_size: int | str | None = None) -> _native.Options:
    return Settings.of("", None, cache_dir=cache_dir, cache_size=cache_size).native()
