"""libonnxjit.so, from C and C++."""

import re

from tests.bindings.programs import BUILD, ROOT, exported_symbols, output_of


def test_c_and_cpp_interfaces(small_models):
    report = output_of(BUILD / "tests" / "bindings" / "onnxjit_binding_tests", cwd=small_models)
    assert "Status: SUCCESS" in report


def test_exports_the_header_and_nothing_else():
    header = (ROOT / "bindings" / "c" / "include" / "onnxjit.h").read_text()
    declared = set(re.findall(r"^OJ_API [^(]*\b(oj_\w+)\(", header, re.MULTILINE))
    assert exported_symbols(BUILD / "lib" / "libonnxjit.so") == declared
