"""Answers `importlib.metadata.version("onnxruntime")`, by which libraries detect the package."""

import os
from collections.abc import Iterable
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path

from ._process import get_version_string


class StandIn(Distribution):
    def read_text(self, filename: str) -> str | None:
        if filename != "METADATA":
            return None
        return f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {get_version_string()}\n"

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(path)


class StandInFinder(DistributionFinder):
    def find_spec(self, *query: object, **named_query: object) -> None:
        """Finds no modules."""

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterable[Distribution]:
        return [StandIn()] if context and context.name == "onnxruntime" else []
