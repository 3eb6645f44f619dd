"""The random-graph tester notices what it is there for."""

import signal
import subprocess
import sys

import onnx
import pytest

from tests.engine.random_graphs.compare import interpreter
from tests.engine.random_graphs.generate import generate
from tests.engine.random_graphs.shrink import reports

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.mark.parametrize(("side", "offset"), [("end", 5), ("start", -1)])
@pytest.mark.unsanitized
def test_a_read_beyond_a_guarded_array_faults(side, offset, pytestconfig):
    script = f"""if True:
        import ctypes, numpy, resource
        from tests.engine.guard_pages import guarded
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        array = guarded(numpy.arange(5, dtype=numpy.uint8), {side!r})
        print(array.sum(), flush=True)
        ctypes.string_at(array.ctypes.data + {offset}, 1)
    """
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("10\n", -signal.SIGSEGV)


def test_a_seed_always_gives_the_same_graph():
    assert generate(7).model() == generate(7).model() != generate(8).model()


def test_a_wrong_operator_is_found_and_shrunk_to_itself():
    def adds_for_sub(model, runs):
        mistaken = onnx.ModelProto.FromString(model.SerializeToString())
        for node in mistaken.graph.node:
            node.op_type = "Add" if node.op_type == "Sub" else node.op_type
        return interpreter(mistaken, runs)

    large = {
        seed: (g, "")
        for seed, g in enumerate(map(generate, range(100)))
        if len(g.nodes) > 8 and any(node.op_type == "Sub" for node in g.nodes)
    }
    text = next(reports(large, adds_for_sub))
    model = onnx.parser.parse_model(text[text.index("<\n") : text.rindex("}") + 1])
    assert [node.op_type for node in model.graph.node] == ["Sub"]
