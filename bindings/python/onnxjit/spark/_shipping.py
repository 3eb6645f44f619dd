"""Carries a model's files from the driver to the executors, as one of Spark's archives."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from pathlib import Path

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from .._loading import PathLike, Source

_MODEL = "model.onnx"
_DATA = "data"  # A folder of its own, so that no name of external data can be the model's.
# How a tensor's `external_data` spells the key "location", up to the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")

_shipped: weakref.WeakKeyDictionary[SparkSession, set[str]] = weakref.WeakKeyDictionary()


def ship(spark: SparkSession, source: Source, base_dir: PathLike | None) -> str:
    """Returns the archive's name, which depends on its content alone."""
    archive = _pack(source, base_dir)
    shipped = _shipped.setdefault(spark, set())
    if archive.name not in shipped:
        if hasattr(spark, "sparkContext"):
            spark.sparkContext.addArchive(str(archive))
        else:  # Spark Connect
            spark.addArtifact(str(archive), archive=True)
        shipped.add(archive.name)
    return archive.name


def unpacked(archive: str) -> tuple[Path, Path]:
    """On an executor, the model's file and the folder of its external data."""
    folder = Path(SparkFiles.get(archive))
    return folder / _MODEL, folder / _DATA


def _pack(source: Source, base_dir: PathLike | None) -> Path:
    model = Path(source.path).read_bytes() if source.path else source.content
    folder = base_dir or (source.path and os.path.dirname(source.path))
    externals = sorted(set(_external_files(model, Path(folder)))) if folder else []

    staging = Path(_staging().name)
    with tempfile.NamedTemporaryFile(dir=staging) as draft:
        # A bare ZipInfo has no date, so the same files make the same archive.
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MODEL), model)
            for location, path in externals:
                entry = zipfile.ZipInfo(f"{_DATA}/{location}")
                with path.open("rb") as data, archive.open(entry, "w", force_zip64=True) as copy:
                    shutil.copyfileobj(data, copy)
        draft.seek(0)
        digest = hashlib.sha256()
        while block := draft.read(1 << 20):
            digest.update(block)
        packed = staging / f"onnxjit-{digest.hexdigest()[:32]}.zip"
        if not packed.exists():
            os.link(draft.name, packed)
    return packed


def _external_files(model: bytes, folder: Path) -> Iterator[tuple[str, Path]]:
    """Found without parsing. Weights that happen to spell the key will name no file."""
    for match in _LOCATION.finditer(model):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
        location = os.path.normpath(os.fsdecode(model[match.end() : match.end() + length]))
        is_inside = not os.path.isabs(location) and os.pardir not in Path(location).parts
        if is_inside and os.path.isfile(folder / location):
            yield location, folder / location


@functools.cache
def _staging() -> tempfile.TemporaryDirectory[str]:
    """Lasts as long as the driver, from which an executor that starts late still fetches."""
    return tempfile.TemporaryDirectory(prefix="onnxjit-spark-")
