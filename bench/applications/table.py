"""The applications: each a program of `programs/`, the Python that it needs, and its arguments."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

from bench.zoo import kokoro, minilm
from bench.zoo.environments import APPLICATIONS, OPTIMUM, Environment
from bench.zoo.folders import CHECKOUT, MODELS
from bench.zoo.hub import exported
from bench.zoo.models import model_file
from bench.zoo.tolerance import APPLICATION, F16, F32, QUANTISED, SPEECH, Tolerance

PROGRAMS = Path(__file__).parent / "programs"
FOLDER = MODELS / "applications"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SOURCE_FILES = {
    "dev": "shell",
    "pyproject.toml": "toml",
    "bench/zoo/cases.py": "python",
    "bindings/java/pom.xml": "xml",
    "core/config/options.cpp": "cpp",
    "docs/python.md": "markdown",
}


@dataclass(frozen=True)
class Application:
    program: str
    environment: Environment | None
    """None if this one will do."""
    arguments: Callable[[], Sequence[str | Path]] = list
    """Makes the files that it names, which may take minutes."""
    tolerance: Tolerance = APPLICATION

    def run(
        self,
        results: Path,
        runner: Sequence[str | Path] = (),
        variables: Mapping[str, str] | None = None,
    ) -> None:
        """`runner` is what stands between `python` and the program."""
        python = self.environment.interpreter() if self.environment else sys.executable
        command = [python, *runner, PROGRAMS / self.program, results, *self.arguments()]
        variables = {**os.environ, **(variables or {})}
        subprocess.run(command, cwd=CHECKOUT, env=variables, stdout=sys.stderr, check=True)


def made_once(name: str, make: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            make(Path(scratch, name))
            Path(scratch, name).replace(path)
    return path


def pictures() -> list[Path]:
    """scikit-learn's temple and flower, at two sizes that no stride divides."""

    def save(name: str, size: tuple[int, int]) -> Callable[[Path], None]:
        def write(path: Path) -> None:
            from PIL import Image, ImageOps
            from sklearn.datasets import load_sample_image

            ImageOps.fit(Image.fromarray(load_sample_image(f"{name}.jpg")), size).save(path)

        return write

    sizes = {"china": (601, 403), "flower": (333, 391)}
    return [made_once(f"{name}.png", save(name, size)) for name, size in sizes.items()]


def _voice() -> str:
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", VOICE)


def _kokoro() -> list[str | Path]:
    names = ("onnx/model.onnx", "tokenizer.json")
    files = (hf_hub_download(kokoro.REPOSITORY, name) for name in names)
    return [*files, made_once("af_heart.bin", kokoro.download_voice), *kokoro.PHONEMES]


def _speech() -> Path:
    return made_once("speech.npz", TABLE["piper"].run)


def _embedding(model: str, tolerance: Tolerance) -> Application:
    def arguments() -> list[str | Path]:
        tokenizer = hf_hub_download(minilm.REPOSITORY, "tokenizer.json")
        return [model_file(model), tokenizer, *minilm.SENTENCES]

    return Application("embed.py", None, arguments, tolerance)


TABLE = {
    "rapidocr": Application("read_text.py", APPLICATIONS),
    "magika": Application("identify_files.py", APPLICATIONS, lambda: [*SOURCE_FILES]),
    "silero_vad": Application("detect_speech.py", APPLICATIONS, lambda: [_speech()]),
    "piper": Application("speak.py", APPLICATIONS, lambda: [_voice()]),
    "kokoro": Application("speak_phonemes.py", None, _kokoro, SPEECH),
    "minilm": _embedding("minilm", F32),
    "minilm_f16": _embedding("minilm_f16", F16),
    "minilm_int8": _embedding("minilm_int8", QUANTISED),
    "whisper_tiny": Application(
        "transcribe.py", OPTIMUM, lambda: [exported("openai/whisper-tiny"), _speech()]
    ),
    "t5_small": Application("translate.py", OPTIMUM, lambda: [exported("google-t5/t5-small")]),
    "distilgpt2": Application("generate.py", OPTIMUM, lambda: [exported("distilbert/distilgpt2")]),
    "detr": Application(
        "detect_objects.py", None, lambda: [exported("facebook/detr-resnet-50"), *pictures()]
    ),
    "mask_rcnn": Application(
        "segment_objects.py", None, lambda: [model_file("mask_rcnn"), *pictures()]
    ),
}
