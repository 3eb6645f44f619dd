"""Runs clang-tidy on the project's C++, but not again on what has passed with the same content."""

import argparse
import functools
import hashlib
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"


class Unit(NamedTuple):
    source: Path
    flags: list[str]
    reads: list[Path]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def files_read_by_object() -> dict[str, list[Path]]:
    """What each compilation read, as the last build recorded it."""
    records = (
        block.splitlines() for block in output_of("ninja", "-C", BUILD, "-t", "deps").split("\n\n")
    )
    return {
        lines[0].partition(":")[0]: [resolved(line.strip()) for line in lines[1:]]
        for lines in records
        if lines
    }


@functools.cache
def resolved(path: str) -> Path:
    return (BUILD / path).resolve()


def project_units() -> list[Unit]:
    reads = files_read_by_object()
    units = []
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix == ".cpp" and not source.is_relative_to(BUILD):
            words = shlex.split(entry["command"])
            built = words[words.index("-o") + 1]
            if built not in reads:
                raise SystemExit(f"{source} has not been compiled; run `./dev build` first.")
            own = [path for path in reads[built] if "cmake_pch" not in path.name]
            units.append(Unit(source, flags_of(words), own))
    return units


def flags_of(command: list[str]) -> list[str]:
    """Without the precompiled header, so that a source has to include what it uses."""
    flags = command[1 : command.index("-o")]
    return [x for x in flags if x not in ("-Xclang", "-include-pch") and "cmake_pch" not in x]


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def key_of(unit: Unit, version: str) -> str:
    """Covers all that decides the result, and not where the checkout lies."""
    settings = (folder / ".clang-tidy" for folder in unit.source.parents)
    key = hashlib.sha256((version + " ".join(unit.flags).replace(str(ROOT), "")).encode())
    for path in (*unit.reads, *filter(Path.exists, settings)):
        key.update(digest_of(path))
    return key.hexdigest()


def passes(unit: Unit, program: str, stamp: Path) -> bool:
    command = (program, "--quiet", unit.source, "--", *unit.flags)
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[ROOT], help="files or folders")
    parser.add_argument("--program", required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    arguments.cache.mkdir(parents=True, exist_ok=True)
    version = output_of(arguments.program, "--version")
    stamped = [
        (unit, arguments.cache / key_of(unit, version))
        for unit in project_units()
        if any(unit.source.is_relative_to(path.resolve()) for path in arguments.paths)
    ]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        checks = [
            pool.submit(passes, unit, arguments.program, stamp)
            for unit, stamp in stamped
            if not stamp.exists()
        ]
    failures = sum(not check.result() for check in checks)
    print(f"clang-tidy: {len(stamped)} files, {len(checks)} not cached, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
