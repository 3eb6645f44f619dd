"""A language model's folder, as onnxruntime-genai's builder or optimum writes it."""

import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from .._errors import InvalidModel
from .extras import import_extra

# In the order of preference.
_USUAL_FILES = ("model.onnx", "decoder_model_merged.onnx", "decoder_model.onnx")
_CONTEXT_KEYS = ("context_length", "max_position_embeddings", "n_positions", "max_seq_len")


class Folder:
    """The files of a model, which a repository on Hugging Face's hub is downloaded for."""

    def __init__(self, name: str, file: str | None) -> None:
        path = Path(name).expanduser()
        if path.is_file():
            path, file = path.parent, path.name
        elif not path.is_dir():
            path, file = _download(name, file)
        files = (each.relative_to(path).as_posix() for each in path.glob("**/*.onnx"))
        self.model = path / (file or _choose_model(sorted(files), name))
        # A repository's ONNX files are often in a folder below the others.
        above = [self.model.parent.parent] if self.model.parent.name == "onnx" else []
        self._places = list(dict.fromkeys([self.model.parent, path, *above]))

    def find(self, name: str) -> Path | None:
        return next((place / name for place in self._places if (place / name).is_file()), None)

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise InvalidModel(f"'{self._places[0]}' has no {name}")

    def text(self, name: str) -> str | None:
        path = self.find(name)
        try:
            return None if path is None else path.read_text("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InvalidModel(f"'{path}' is not UTF-8: {error}") from None

    def settings(self, name: str) -> dict[str, Any]:
        """The content of a JSON file, which is empty if that is missing."""
        path = self.find(name)
        try:
            content = {} if path is None else json.loads(path.read_bytes())
        except ValueError as error:
            raise InvalidModel(f"'{path}' is not valid JSON: {error}") from None
        if not isinstance(content, dict):
            raise InvalidModel(f"'{path}' must hold an object")
        return content

    def _configurations(self) -> list[dict[str, Any]]:
        config = self.settings("config.json")
        genai = self.settings("genai_config.json").get("model")
        found = (genai, self.settings("generation_config.json"), config, config.get("text_config"))
        return [each for each in found if isinstance(each, dict)]

    def context_length(self) -> int:
        """Zero if no file says."""
        stated = (each.get(key) for each in self._configurations() for key in _CONTEXT_KEYS)
        return next((length for length in stated if isinstance(length, int) and length > 0), 0)

    def token_ids(self, key: str) -> list[int]:
        """Those that any file gives for "eos_token_id" or "bos_token_id"."""
        stated = [each.get(key) for each in self._configurations()]
        ids = (x for value in stated for x in (value if isinstance(value, list) else [value]))
        return [x for x in ids if isinstance(x, int) and 0 <= x < 2**31]


def _choose_model(files: list[str], name: str) -> str:
    for usual in _USUAL_FILES:
        if found := [file for file in (usual, f"onnx/{usual}") if file in files]:
            return found[0]
    for candidates in (files, [file for file in files if "cpu" in file]):
        if len(candidates) == 1:
            return candidates[0]
    if not files:
        raise InvalidModel(f"'{name}' has no ONNX file; export the model first")
    raise InvalidModel(f"choose one of the ONNX files of '{name}' (--file): {', '.join(files)}")


def _download(name: str, file: str | None) -> tuple[Path, str | None]:
    """The folder of a repository in the hub's cache, with just the files that this model needs."""
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or Path(name).parent.is_dir():
        raise InvalidModel(f"there is no folder '{name}'")
    hub = import_extra("huggingface_hub")
    try:
        files = hub.list_repo_files(name)
    except Exception as error:  # Which ones it raises depends on its HTTP library.
        try:
            only_cached = {"local_files_only": True, "allow_patterns": ["tokenizer.json"]}
            return Path(hub.snapshot_download(name, **only_cached)), file
        except OSError:
            raise InvalidModel(
                f"there is no folder '{name}', and the hub gave no such repository: {error}"
            ) from None
    file = file or _choose_model([each for each in files if each.endswith(".onnx")], name)
    if file not in files:
        raise InvalidModel(f"the repository '{name}' has no file '{file}'")
    places = {PurePosixPath(file).parent, PurePosixPath()}
    wanted = [
        each
        for each in files
        if each.startswith(file)  # With its external data.
        or (PurePosixPath(each).parent in places and each.endswith((".json", ".jinja")))
    ]
    try:
        return Path(hub.snapshot_download(name, allow_patterns=wanted)), file
    except Exception as error:
        raise InvalidModel(f"cannot download '{name}': {error}") from None
