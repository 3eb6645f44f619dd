"""Published clients of ONNX Runtime, unchanged, on the real library and on ours."""

import os

import pytest

from bench.clients.programs import CLIENTS, SWITCH
from tests.bindings.programs import BUILD
from tests.ort_clients.support import assert_switches

pytestmark = pytest.mark.unsanitized

IN_CI = ("cpp", "java-1.29", "java-1.17")
JAVA = ("java-1.29", "java-1.17", "langchain4j", "djl")


def cases(names):
    return [pytest.param(name, marks=[pytest.mark.full] * (name not in IN_CI)) for name in names]


@pytest.mark.parametrize("name", cases(CLIENTS))
def test_exec_switches_a_client(name, model, tmp_path, request):
    if name == "cpp":
        request.getfixturevalue("headers")
    command = CLIENTS[name]()
    assert_switches(command, [*SWITCH, *command], model, tmp_path)


@pytest.mark.parametrize("name", cases(JAVA))
def test_the_class_path_switches_a_java_client(name, model, built_jar, tmp_path):
    command = *_, theirs, source = CLIENTS[name]()
    ours = os.pathsep.join(map(str, (BUILD / "java" / "onnxruntime", built_jar, theirs)))
    switched = ["java", f"-Donnxjit.native.dir={tmp_path}", "-cp", ours, source]
    assert_switches(command, switched, model, tmp_path)
