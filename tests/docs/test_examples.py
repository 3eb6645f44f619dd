"""Every code block of the README and the docs runs. docs/developing.md has the conventions."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import onnxjit
import pytest

from tests.bindings.programs import DIGITS, ROOT, SAMPLES, build_client, output_of
from tests.docs.pages import PAGES, Example, examples_of


def cases():
    """A page's blocks run in order in one folder, since one may use what another wrote."""
    for page in PAGES:
        examples = examples_of(page)
        here = [each for each in examples if not each.needs_clone]
        quick = [each for each in here if not each.is_slow]
        if quick:
            yield pytest.param(quick, id=page.stem)
        if here != quick:
            yield pytest.param(here, id=f"{page.stem}-all", marks=pytest.mark.full)


def command_for(example: Example, scratch: Path) -> list[str | Path]:
    source = scratch / f"example{example.suffix}"
    source.write_text(example.program)
    match example.suffix:
        case ".py":
            return [sys.executable, source]
        case ".sh":
            return ["bash", "-euo", "pipefail", source]
        case ".java":
            return ["java", source]
    return [build_client(source, onnxjit.get_prefix(), scratch / "example", "-lm")]


def run(example: Example, folder: Path, scratch: Path, variables: dict[str, str | Path]) -> None:
    """Ends whatever the example leaves running in the background."""
    log = scratch / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command_for(example, scratch),
            cwd=folder,
            env=os.environ | {"CHECKOUT": ROOT} | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        assert process.wait() == 0, f"{example.place}:\n{example.program}\n{log.read_text()}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("examples", [*cases()])
def test_page(examples, tmp_path, request):
    folder = tmp_path / "work"
    shutil.copytree(SAMPLES, folder / "samples")
    for name in ("digits.onnx", "model.onnx"):
        shutil.copy(DIGITS, folder / name)
    variables = {}
    if any(each.suffix == ".java" or re.search(r"\bjavac?\b", each.program) for each in examples):
        jar = request.getfixturevalue("built_jar")
        (folder / "dist").mkdir()
        (folder / "dist" / jar.name).symlink_to(jar)
        variables["CLASSPATH"] = f"{jar}:."
    for example in examples:
        run(example, folder, tmp_path, variables)


@pytest.mark.full
@pytest.mark.parametrize(
    "example",
    [each for page in PAGES for each in examples_of(page) if each.needs_clone],
    ids=lambda example: example.place,
)
def test_in_a_fresh_clone(example, tmp_path):
    output_of("git", "clone", ROOT, tmp_path / "clone")
    output_of(sys.executable, "-m", "venv", tmp_path / "venv")
    variables = {
        "PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}",
        "PYTHONPATH": "",
        "CCACHE_BASEDIR": tmp_path / "clone",
    }
    run(example, tmp_path / "clone", tmp_path, variables)


def test_links_lead_to_files():
    links = [
        (page, target)
        for page in PAGES
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", _prose(page))
    ]
    assert links
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []


def _prose(page: Path) -> str:
    return re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
