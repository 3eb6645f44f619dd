"""`OrtApi` against the real header, and a C++ program that both libraries must satisfy."""

import ctypes
import json
import re
from pathlib import Path

import onnx
import pytest
from onnxjit.ort import _library

from bench.clients.packages import output_of
from bench.clients.programs import CLIENTS, compile_cpp
from tests.bindings.programs import ROOT, exported_symbols
from tests.operators.support import text_model
from tests.ort_clients.models import MODELS

HERE = Path(__file__).parent
LAYER = ROOT / "bindings" / "onnxruntime"
SLOTS = re.findall(r'"(!?\w+)",', (LAYER / "slots.h").read_text())
NOT_IMPLEMENTED = 9

# Our names for the members of the structs that a client fills in, and theirs.
MEMBERS = {
    "OrtApiBase": "get_api:GetApi get_version:GetVersionString",
    "OrtAllocator": "allocate:Alloc free:Free info:Info reserve:Reserve get_stats:GetStats",
    "OrtCustomOp": """create_kernel:CreateKernel name:GetName provider:GetExecutionProviderType
        input_type:GetInputType input_count:GetInputTypeCount output_type:GetOutputType
        output_count:GetOutputTypeCount compute:KernelCompute destroy_kernel:KernelDestroy
        input_presence:GetInputCharacteristic output_presence:GetOutputCharacteristic
        try_create_kernel:CreateKernelV2 try_compute:KernelComputeV2 first_opset:GetStartVersion
        last_opset:GetEndVersion""",
}


def check_layout(folder: Path, scratch: Path) -> int:
    """Returns how many members the header's table has."""
    text = output_of("cc", "-E", "-P", folder / "onnxruntime_c_api.h")
    body = text[text.index("struct OrtApi {") :].partition("\n};")[0].partition("{")[2]
    members = [re.match(r"\s*(.*?)\(\s*\*\s*(\w+)\)", part, re.DOTALL) for part in body.split(";")]
    theirs = [
        ("" if re.fullmatch(r"OrtStatus(Ptr|\*)\s*", member[1]) else "!") + member[2]
        for member in members[:-1]
    ]
    assert SLOTS[: len(theirs)] == theirs

    checks = [f"sizeof(OrtApi) == {len(theirs)} * sizeof(void*)"] + [
        "offsetof(ours::{0}, {1}) == offsetof({0}, {2})".format(name, *pair.split(":"))
        for name, pairs in MEMBERS.items()
        for pair in pairs.split()
    ]
    (source := scratch / "layout.cpp").write_text(
        "#include <cstddef>\n#include <cstdint>\n#include <onnxruntime_c_api.h>\n"
        'namespace ours {\n#include "abi.h"\n}\n'
        + "".join(f"static_assert({check});\n" for check in checks)
    )
    output_of("c++", "-std=c++17", "-fsyntax-only", f"-I{folder}", f"-I{LAYER}", source)
    return len(theirs)


def test_the_layout_is_the_headers(headers, tmp_path):
    assert check_layout(headers, tmp_path) > 400


@pytest.mark.full
def test_the_layout_is_that_of_the_newest_header(tmp_path):
    (program,) = CLIENTS["go"]()
    module = "github.com/yalue/onnxruntime_go"
    folder = json.loads(output_of("go", "list", "-m", "-json", module, cwd=program.parent))["Dir"]
    assert check_layout(Path(folder), tmp_path) == len(SLOTS)


def table(version):
    library = ctypes.CDLL(_library.PATH)
    library.OrtGetApiBase.restype = ctypes.POINTER(ctypes.c_void_p)
    get_api = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32)
    return get_api(library.OrtGetApiBase()[0])(version)


def test_every_version_is_served_and_no_slot_is_null():
    assert all(table(version) for version in range(1, 33)) and not table(33)
    assert all(table(32)[: len(SLOTS) + 1])


def test_what_is_absent_says_so_by_name():
    def call(name, result, *arguments):
        kind = ctypes.CFUNCTYPE(result, *[ctypes.c_void_p] * len(arguments))
        return kind(table(32)[[slot.lstrip("!") for slot in SLOTS].index(name)])(*arguments)

    sources = "".join(file.read_text() for file in LAYER.glob("*.cpp"))
    absent = [name for name in SLOTS if name[0] != "!" and f'"{name}"' not in sources]
    assert {"CreateLoraAdapter", "CreateSparseTensorAsOrtValue"} < set(absent)
    for name in absent:
        status = call(name, ctypes.c_void_p)
        assert call("GetErrorCode", ctypes.c_int, status) == NOT_IMPLEMENTED
        assert call("GetErrorMessage", ctypes.c_char_p, status).decode().endswith(f" {name}")
        call("ReleaseStatus", None, status)


@pytest.mark.unsanitized
def test_it_exports_what_the_real_library_does():
    names = {name for name in exported_symbols(Path(_library.PATH)) if "VERS_" not in name}
    theirs = {"OrtGetApiBase", "OrtSessionOptionsAppendExecutionProvider_CPU"}
    assert names == {*theirs, "onnxjit_add_ort_operators"}


def test_a_program_finds_the_same_behaviour_in_both_libraries(operators_library, tmp_path):
    (tmp_path / operators_library.name).symlink_to(operators_library)
    for name, graph in MODELS.items():
        model = text_model(graph)
        model.opset_import.add(domain="org.example", version=1)
        model.producer_name = "tests"
        model.metadata_props.add(key="alphabet", value="abc")
        if name == "external":
            (weights,) = model.graph.initializer
            weights.ClearField("float_data")
            weights.data_location = onnx.TensorProto.EXTERNAL
            weights.external_data.add(key="location", value="absent.bin")
        (tmp_path / f"{name}.onnx").write_bytes(model.SerializeToString())
    sources = [HERE / "operators_test.cpp", HERE / "values_test.cpp"]
    program = compile_cpp(HERE / "session_test.cpp", tmp_path / "program", *sources, "-pthread")
    for folder, engine in (("", "ORT Build Info"), (_library.FOLDER, "onnxjit")):
        report = output_of(program, cwd=tmp_path, LD_LIBRARY_PATH=folder)
        assert "Status: SUCCESS" in report and engine in report
