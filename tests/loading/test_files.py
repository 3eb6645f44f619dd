"""Files as exporters really write them."""

import numpy as np
import onnx
import onnxjit
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.operators.support import check, check_fails, node_model, random, run, text_model

X = random(2, 3)
FEED = {"x": X}
NEGATED = "g (float[2, 3] x) => (float[2, 3] y) { t = Relu(x)  y = Neg(t) }"
EXPECTED = -np.maximum(X, 0)


def test_unsorted_nodes():
    check(text_model("g (float[2, 3] x) => (y) { y = Neg(t)  t = Relu(x) }"), FEED, EXPECTED)


def test_a_branch_that_reads_what_a_later_node_gives():
    model = text_model("""g (float[2, 3] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (p) { p = Neg(t) },
                   else_branch = b () => (q) { q = Abs(t) }>
        t = Relu(x) }""")
    check(model, {"x": X, "c": np.True_}, EXPECTED)


@pytest.mark.parametrize(
    ("graph", "message"),
    [("y = Neg(t)  t = Relu(y)", "cycle"), ("y = Neg(missing)", "'missing' is used")],
)
def test_a_graph_that_cannot_run(graph, message):
    check_fails(text_model(f"g (float[2, 3] x) => (y) {{ {graph} }}"), FEED, message)


@pytest.mark.parametrize("declared", ["float[7, 7]", "float[6]", "float", "float[a, a]"])
def test_wrong_declared_shapes_are_only_hints(declared):
    graph = f"g (float[2, 3] x) => ({declared} y) <{declared} t> {{ t = Relu(x)  y = Neg(t) }}"
    check(text_model(graph), FEED, EXPECTED, forms=["inputs"])


@pytest.mark.parametrize("dims", [[-1, -1], ["?", "?"], ["", None], ["n", "n + 1"], ["n", "n"]])
def test_ways_to_spell_a_dynamic_size(dims):
    model = text_model(NEGATED)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, dims))
    check(model, FEED, EXPECTED, forms=["inputs"])


def test_unused_inputs_initialisers_and_imports():
    model = text_model("g (float[2, 3] x, int64[n] idle) => (y) <float w = {1}> { y = Neg(x) }")
    model.opset_import.append(helper.make_opsetid("com.example", 7))
    check(model, {"x": X, "idle": np.array([1])}, -X)


@pytest.mark.parametrize(
    ("ir_version", "opset", "domain"), [(3, 3, ""), (99, 99, ""), (8, 13, "ai.onnx")]
)
def test_old_and_new_versions(ir_version, opset, domain):
    model = text_model(NEGATED)
    model.ir_version = ir_version
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid(domain, opset))
    check(model, FEED, EXPECTED, forms=["inputs"])


def test_an_attribute_that_is_not_honoured_fails_the_load():
    check_fails(
        *node_model("Constant", value_float=1.0, value_int=2), "'value_int'", onnxjit.Unsupported
    )


def test_an_unknown_operator_is_named():
    check_fails(*node_model("com.example.Frob", X), "com.example.Frob", onnxjit.Unsupported)


@pytest.mark.parametrize("name", ["modèle final (2).onnx", "模型.onnxtxt"])
def test_paths_and_text_syntax(name, tmp_path):
    onnx.save(text_model(NEGATED), tmp_path / name)
    np.testing.assert_array_equal(run(tmp_path / name, FEED)[0], EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_text_syntax_as_editors_save_it(encoding, tmp_path):
    text = "# A long notice, © 模型.\n" * 400 + onnx.printer.to_text(text_model(NEGATED))
    (tmp_path / "model.onnxtext").write_text(text, encoding, newline="\r\n")
    np.testing.assert_array_equal(run(tmp_path / "model.onnxtext", FEED)[0], EXPECTED)


def test_local_functions_nest_and_take_attributes():
    model = text_model("""g (float[2, 3] x) => (y, z) {
            y = local.twice <slope = 0.5> (x)
            z = local.leaky(x) }
        <domain: "local", opset_import: ["": 21]>
        leaky <slope: float = 0.25> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }
        <domain: "local", opset_import: ["local": 1]>
        twice <slope> (a) => (b) {
            t = local.leaky <slope: float = @slope> (a)
            b = local.leaky <slope: float = @slope> (t) }""")
    check(model, FEED, [np.maximum(X, X / 4)] * 2)


def test_a_graph_that_is_passed_to_a_function_sees_its_own_names():
    model = text_model("""g (float[2, 3] x, bool c) => (y) {
            t = Neg(x)
            y = local.outer <body = passed () => (p) { p = Identity(t) }> (x, c) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        outer <body> (a, c) => (b) { t = Abs(a)  b = local.inner <both: graph = @body> (t, c) }
        <domain: "local", opset_import: ["": 21]>
        inner <both> (t, c) => (b) {
            b = If <then_branch: graph = @both, else_branch: graph = @both> (c) }""")
    check(model, FEED | {"c": np.array(True)}, -X)


def test_the_body_of_a_sequence_map_sees_its_functions_attributes():
    model = text_model("""g (float[2, 3] x) => (y) { y = local.f <slope = 0.5> (x) }
        <domain: "local", opset_import: ["": 21]>
        f <slope> (a) => (b) {
            s = SequenceConstruct(a)
            t = SequenceMap <body = each (float[2, 3] e) => (float[2, 3] r) {
                r = LeakyRelu <alpha: float = @slope> (e) }> (s)
            b = ConcatFromSequence <axis = 0> (t) }""")
    check(model, FEED, np.maximum(X, X / 2))


def test_a_function_that_calls_itself_is_refused():
    model = text_model("""g (float[2, 3] x) => (y) { y = local.f(x) }
        <domain: "local", opset_import: ["local": 1]> f (a) => (b) { b = local.f(a) }""")
    check_fails(model, FEED, "nest deeper", onnxjit.Unsupported)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initialiser(indices):
    model = text_model("g (float[2, 3] x) => (y) { y = Add(x, w) }")
    values = numpy_helper.from_array(np.float32([7, 9]), "w")
    positions = numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, positions, [2, 3]))
    check(model, FEED, X + np.float32([[0, 7, 0], [0, 0, 9]]))
