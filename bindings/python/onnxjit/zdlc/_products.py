"""Makes what a request asks for."""

import json
import math
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from .. import _native
from .._errors import InvalidInput, InvalidModel, Unsupported
from .._loading import Settings
from . import _flags
from ._linking import link, pack_jar
from ._request import Request, UsageError, session_flags
from ._target import Target

_CONSTANTS = ".constants.bin"
_LARGEST_SIZE = 1 << 62


def output_path(request: Request) -> Path:
    """The file that `compile_model` makes."""
    return Path(_base(request) + _flags.PRODUCTS[_product(request)].extension)


def compile_model(request: Request, progress: Callable[[str], object] = lambda line: None) -> Path:
    """Returns the file that it made. After a failure, the output's folder is as it was."""
    output = output_path(request)
    if not output.parent.is_dir():
        raise InvalidInput(f"cannot write '{output}': there is no folder '{output.parent}'")
    if output.is_dir():
        raise InvalidInput(f"cannot write '{output}': it is a folder")
    _remark_on_flags(request)
    if request.value("o").endswith(output.suffix):
        print(f"onnxjit note: -o takes no extension, so the output is '{output}'", file=sys.stderr)
    try:
        # Beside the output, so that what is finished can be renamed into place.
        scratch = tempfile.TemporaryDirectory(prefix=".zdlc-", dir=output.parent.absolute())
    except OSError as error:
        raise InvalidInput(f"cannot write '{output}': {error.strerror}") from None
    with scratch:
        work, finished = Path(scratch.name), Path(scratch.name, "finished")
        finished.mkdir()
        _make(request, work, finished / output.name, progress)
        for path in sorted(finished.iterdir(), key=lambda path: path.name == output.name):
            path.replace(output.with_name(path.name))
    return output


def _make(request: Request, work: Path, output: Path, progress: Callable[[str], object]) -> None:
    product = _product(request)
    base = output.with_name(os.path.basename(_base(request)))
    is_linked = product in ("EmitLib", "EmitJNI")

    progress(f"[1/{2 if is_linked else 1}] Compiling {request.model or '-'}")
    code = work / "model.o" if is_linked else output
    _export(request, _readable_model(request, work), code, f"{base}{_CONSTANTS}")
    if _flags.PRODUCTS[product].stage in ("graph", "program"):
        # onnx-mlir's copy without large constants, which our texts never show.
        shutil.copyfile(output, f"{base}.tmp")
    if not is_linked:
        return

    progress(f"[2/2] Linking {output_path(request)}")
    for_java = product == "EmitJNI"
    library = work / "libmodel.so" if for_java else output
    command = link(code, library, Target.of(request), for_java, has_threads=_threads(request) != 1)
    if request.is_on("v"):
        progress(shlex.join(command))
    if for_java:
        pack_jar(library, output)


def _export(request: Request, model: str, output: Path, constants: str) -> None:
    target = Target.of(request)
    stage = _flags.PRODUCTS[_product(request)].stage
    # A model that had to be converted has left its external data behind.
    folder = "" if model == request.model else os.path.dirname(request.model or "") or "."
    options = (
        *([("base-dir", folder)] if folder else []),
        *request.among(session_flags()),
        ("mtriple", target.triple),
        ("mcpu", target.cpu),
    )
    stores_constants = request.value("store-constants-to-file") != "false"
    _native.export(
        os.fsencode(model),
        Settings("", options).native(),
        output=os.fsencode(output),
        stage=stage,
        tag="" if stage in ("graph", "program") else _tag(request),
        portable=not target.cpu,
        threads=_threads(request),
        constants_output=os.fsencode(constants if stores_constants else ""),
        small_constant_bytes=_size(request, "constants-to-file-single-threshold", "1", 1 << 10),
        most_embedded_bytes=_size(request, "constants-to-file-total-threshold", "2", 1 << 30),
        assumed=[os.fsencode(item) for item in request.values("assume")],
    )


def _product(request: Request) -> str:
    # As in onnx-mlir, an accelerator's product cancels the others.
    stand_ins = [_flags.ACCELERATOR_PRODUCTS.get(name) for name in request.products]
    return ["EmitLib", *request.products, *filter(None, stand_ins)][-1]


def _base(request: Request) -> str:
    if base := request.value("o"):
        if os.path.basename(base) in ("", ".", ".."):
            raise UsageError(
                f"-o takes a file's path without its extension, not the folder '{base}'"
            )
        return base
    return "stdin" if request.model in (None, "-") else os.path.splitext(request.model or "")[0]


def _tag(request: Request) -> str:
    given = request.value("tag")
    tag = (given or os.path.basename(_base(request))).lower()
    if not re.fullmatch(r"[0-9a-z_.-]+", tag):
        remedy = "" if given else "; it comes from the output's name unless --tag gives one"
        raise UsageError(f"the tag '{tag}' does not match [0-9a-z_.-]+{remedy}")
    return "" if tag == "none" else tag


def _threads(request: Request) -> int:
    text = request.value("threads", "0" if request.is_on("parallel") else "1")
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise UsageError(f"--threads takes a whole number, but got '{text}'")
    return int(text)


def _size(request: Request, name: str, default: str, unit: int) -> int:
    text = request.value(name, default)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not number >= 0:
        raise UsageError(f"--{name} takes a number that is not negative, but got '{text}'")
    return int(min(number * unit, _LARGEST_SIZE))


def _readable_model(request: Request, work: Path) -> str:
    """The path of the model in a form that the compiler reads."""
    if request.model is None or request.model == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("no model is given")
        (work / "stdin").write_bytes(sys.stdin.buffer.read())
        if (work / "stdin").stat().st_size == 0:
            raise UsageError("no model is given, and standard input is empty")
        return str(work / "stdin")
    if request.model.endswith(".mlir"):
        raise Unsupported(f"'{request.model}' is MLIR; compile the ONNX model that it came from")
    if request.model.endswith(".json"):
        (work / "model.onnx").write_bytes(_from_json(request.model))
        return str(work / "model.onnx")
    return request.model


def _from_json(path: str) -> bytes:
    try:
        import onnx
    except ImportError:
        raise Unsupported("a model in JSON needs the onnx package: pip install onnx") from None
    try:
        # Python's reader knows the encodings that editors save in.
        text = json.dumps(json.loads(Path(path).read_bytes()))
        return bytes(onnx.load_from_string(text, format="json").SerializeToString())
    except Exception as error:
        raise InvalidModel(f"cannot read the model '{path}': {error}") from None


def _remark_on_flags(request: Request) -> None:
    if ignored := dict(request.among(_flags.IGNORED)):
        names = ", ".join(("-" if len(name) == 1 else "--") + name for name in ignored)
        print(f"onnxjit note: no effect here, and ignored: {names}", file=sys.stderr)
    for name in request.products:
        if stand_in := _flags.ACCELERATOR_PRODUCTS.get(name):
            note = f"libraries have no accelerator's code, so --{name} is taken as --{stand_in}"
            print(f"onnxjit note: {note}", file=sys.stderr)
    accelerators = {name for value in request.values("maccel") for name in value.upper().split(",")}
    if unknown := accelerators - {"NNPA", "NONE"}:
        raise UsageError(f"--maccel takes NNPA or NONE, but got '{unknown.pop()}'")
    devices = ["--maccel=NNPA"] if "NNPA" in accelerators else []
    devices += [f"--backend={name}" for name in request.values("backend") if name.lower() != "cpu"]
    for flag in devices:
        warning = f"{flag}: libraries use no accelerator or other back end; compiling for the CPU"
        print(f"onnxjit warning: {warning}", file=sys.stderr)
