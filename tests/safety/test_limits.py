"""A model or a run that asks for too much is refused, with the option that would allow it."""

import numpy as np
import onnx
import onnxjit
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.operators.support import BACKENDS, node_model, run, text_model
from tests.safety.support import on_small_stack, square, square_case

X = {"x": np.float32([1, -2])}


def calls(depth: int, fan: int = 1) -> onnx.ModelProto:
    """Negates `fan ** depth` times, in functions that nest `depth` deep."""
    model = text_model("g (float[2] x) => (y) { y = local.f1(x) }")
    for level in range(1, depth + 1):
        callee = {"op_type": f"f{level + 1}", "domain": "local"} if level < depth else None
        nodes = [
            helper.make_node(
                inputs=[f"v{i}"], outputs=[f"v{i + 1}"], **callee or {"op_type": "Neg"}
            )
            for i in range(fan)
        ]
        model.functions.append(
            helper.make_function(
                "local", f"f{level}", ["v0"], [f"v{fan}"], nodes, model.opset_import
            )
        )
    return model


def delimited(field: int, content: bytes) -> bytes:
    """One field of a message. Protobuf's own writers stop at a depth of a hundred."""
    size, length = len(content), b""
    while size >= 0x80:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([field << 3 | 2]) + length + bytes([size]) + content


def branches(depth: int) -> bytes:
    """Negates, within Ifs that nest `depth` deep."""
    result = helper.make_empty_tensor_value_info("y")
    ending = onnx.GraphProto(output=[result]).SerializeToString()
    plain = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "", [], [result])
    node = helper.make_node("If", ["c"], ["y"], else_branch=plain).SerializeToString()
    branch = onnx.AttributeProto(name="then_branch").SerializeToString()
    graph = plain.SerializeToString()
    for _ in range(depth):
        graph = delimited(1, node + delimited(5, branch + delimited(6, graph))) + ending
    outer = text_model("g (float[2] x, bool c) => () {}")
    return outer.SerializeToString() + delimited(7, graph)  # Protobuf merges the two graphs.


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("make", "feed"), [(calls, X), (branches, X | {"c": np.array(True)})], ids=["calls", "ifs"]
)
def test_nesting(make, feed, backend):
    def negated(depth: int, **options: int) -> list[float]:
        return on_small_stack(lambda: run(make(depth), feed, backend, **options))[0].tolist()

    assert negated(48) == negated(200, max_nesting=200) == [-1, 2]
    with pytest.raises(onnxjit.Unsupported, match=r"48 \(max-nesting\)"):
        negated(49)
    with pytest.raises(onnxjit.Unsupported, match="max-nesting"):
        negated(2000, max_nesting=200)


def test_nesting_cannot_be_raised_past_what_the_stack_holds():
    with pytest.raises(onnxjit.InvalidInput, match="at most 200"):
        run(calls(1), X, max_nesting=201)


def test_a_function_that_calls_itself():
    model = calls(2)
    model.functions[0].node[0].op_type = "f1"
    with pytest.raises(onnxjit.Unsupported, match="max-nesting"):
        run(model, X)


def test_nodes_are_counted_without_being_expanded():
    with pytest.raises(onnxjit.Unsupported, match=r"1000000 \(max-nodes\)"):
        run(calls(40, fan=4), X)


def test_a_cached_model_is_still_held_to_a_lower_limit():
    model = calls(3, fan=2)
    assert onnxjit.ExecutionSession(model, max_nodes=15).run(X)[0].tolist() == [1, -2]
    with pytest.raises(onnxjit.Unsupported, match="max-nodes"):
        onnxjit.ExecutionSession(model, max_nodes=14)


def test_a_body_counts_each_time_that_it_is_lowered():
    """Its types are found by lowering it again."""
    model = text_model(GROWING["a carried value"])
    with pytest.raises(onnxjit.Unsupported, match=r"Loop.*max-nodes"):
        onnxjit.ExecutionSession(model, max_nodes=6)


def nested_loops(depth: int) -> onnx.ModelProto:
    """The innermost doubles the length of what all of them carry, so each is lowered twice."""
    body = [helper.make_node("Concat", [f"a{depth}"] * 2, [f"b{depth}"], axis=0)]
    for level in reversed(range(depth)):
        inputs, outputs = (
            [helper.make_empty_tensor_value_info(f"{name}{level + 1}") for name in names]
            for names in (("i", "go", "a"), ("go", "b"))
        )
        graph = helper.make_graph(body, "body", inputs, outputs)
        body = [helper.make_node("Loop", ["n", "", f"a{level}"], [f"b{level}"], body=graph)]
    model = text_model("g (float[2] a0, int64 n) => (b0) {}")
    model.graph.node.extend(body)
    return model


def forwarded_graphs(depth: int) -> onnx.ModelProto:
    """Each function passes its graph to the next one twice."""
    model = text_model("""g (float[2] x, bool c) => (y) {
        y = local.f0<body = b () => (z) { z = Neg(x) }>(c) }""")
    for level in range(depth):
        step = f"local.f{level + 1}<body: graph = @body>(c)"
        last = "If<then_branch: graph = @body, else_branch: graph = @body>(c)"
        nodes = f"u = {step}  v = {step}  y = Add(u, v)" if level + 1 < depth else f"y = {last}"
        header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
        model.functions.append(
            onnx.parser.parse_function(f"{header} f{level} <body> (c) => (y) {{ {nodes} }}")
        )
    return model


def test_nested_loops_and_forwarded_graphs_are_refused_without_being_expanded():
    feed = {"a0": X["x"], "n": np.array(1)}
    assert run(nested_loops(16), feed)[0].tolist() == [1, -2, 1, -2]
    assert run(forwarded_graphs(3), X | {"c": np.array(True)})[0].tolist() == [-4, 8]
    # At this limit, to expand either would take days.
    for model in nested_loops(30), forwarded_graphs(40):
        with pytest.raises(onnxjit.Unsupported, match="max-nodes"):
            onnxjit.ExecutionSession(model, max_nodes=10**9)


def doublings(count: int) -> onnx.ModelProto:
    steps = " ".join(f"w{i + 1} = Tile(w{i}, two)" for i in range(count))
    return text_model(f"""g (int64 i) => (y) <float[2] w0 = {{1, 2}}, int64[1] two = {{2}}> {{
        {steps}  y = Gather(w{count}, i)
    }}""")


def sparse(size: int) -> onnx.ModelProto:
    model = text_model("g (int64 i) => (y) { y = Gather(w, i) }")
    values = numpy_helper.from_array(np.float32([2]), "w")
    indices = numpy_helper.from_array(np.int64([1]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [size]))
    return model


@pytest.mark.parametrize(
    ("small", "huge"),
    [(doublings(15), doublings(45)), (sparse(2**16), sparse(2**46))],
    ids=["", ""],
)
def test_folded_constants(small, huge):
    feed = {"i": np.array(1)}
    assert run(small, feed, max_folded_size=2**18) == [2]
    for model, options in (small, {"max_folded_size": 2**18 - 1}), (huge, {}):
        with pytest.raises(onnxjit.Unsupported, match="max-folded-size"):
            run(model, feed, **options)


LOOP = """g (int64[1] n) => (y) <int64 zero = {{0}}, float[64] ones = {{{ones}}}> {{
    trips = Gather(n, zero)  {start}
    y = Loop(trips, "", {initial}) <body = f (int64 i, bool go, a) => (on, b) {{
        on = Identity(go)  b = {step}
    }}>
}}"""


def loop(start: str, step: str) -> str:
    return LOOP.format(
        ones=", ".join("1" * 64), start=f"first = {start}", initial="first", step=step
    )


# Each takes more memory as `n` grows.
GROWING = {
    "an output": "g (int64[1] n) => (y) { y = ConstantOfShape(n) }",
    "a workspace": """g (int64[1] n) => (y) <int64 axis = {0}> {
        zeros = ConstantOfShape(n)  sums = CumSum(zeros, axis)  y = ReduceMax(sums)
    }""",
    "a routine's result": """g (int64[1] n) => (y) {
        ones = ConstantOfShape<value = bool[1] {1}>(n)  y = NonZero(ones)
    }""",
    "a carried value": loop("Identity(ones)", "Concat<axis = 0>(a, a)"),
    "a sequence": loop("SequenceEmpty()", "SequenceInsert(a, ones)"),
    "a string": loop('Constant<value_string = "ab">()', "StringConcat(a, a)"),
    "stacked outputs": """g (int64[1] n) => (y) <int64 zero = {0}> {
        trips = Gather(n, zero)
        y = Loop(trips, "") <body = f (int64 i, bool go) => (on, b) {
            on = Identity(go)  b = Neg(i)
        }>
    }""",
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", GROWING)
def test_run_memory(name, backend):
    session = onnxjit.ExecutionSession(text_model(GROWING[name]), backend, max_run_memory="1M")
    (before,) = session.run([[3]])
    with pytest.raises(onnxjit.RunError, match=r"1000000 bytes \(max-run-memory\)"):
        session.run([[400_000]])
    np.testing.assert_array_equal(session.run([[3]])[0], before)


def test_no_run_gets_more_than_the_machine_has():
    with pytest.raises(onnxjit.RunError, match="max-run-memory"):
        run(text_model(GROWING["an output"]), {"n": np.int64([2**44])})


def test_memory_that_a_run_has_freed_does_not_count():
    model = text_model(loop("Identity(ones)", "Neg(a)"))
    assert run(model, {"n": np.int64([10_000])}, max_run_memory="100K")[0].tolist() == [1] * 64


@pytest.mark.parametrize("backend", BACKENDS)
def test_nor_do_the_strings_that_a_loop_has_done_with(backend):
    model = text_model("""g (int64 n, string start) => (text, numbers) <string word = {"word "}> {
        text, numbers = Loop(n, "", start) <body = b (i, go, so_far) => (go, longer, number) {
            longer = StringConcat(so_far, word)  number = Cast<to = 8>(i) }> }""")
    feed = {"n": np.array(5000), "start": np.array("> ", object)}
    text, numbers = run(model, feed, backend, max_run_memory="10M")
    assert text.item() == "> " + "word " * 5000
    assert numbers.tolist() == [str(i) for i in range(5000)]


def test_the_limit_on_a_run_does_not_depend_on_earlier_runs():
    def passes(session: onnxjit.ExecutionSession, rows: int) -> bool:
        try:
            return bool(session.run(square_case(rows)[0]))
        except onnxjit.RunError:
            return False

    def load() -> onnxjit.ExecutionSession:
        return onnxjit.ExecutionSession(square(), threads=1, max_run_memory="2M")

    sizes, used = range(200, 900, 40), load()
    fresh = [passes(load(), rows) for rows in sizes]
    assert [passes(used, rows) for rows in sizes] == fresh
    assert fresh[0] and not fresh[-1]


def test_kept_workspace_is_capped_and_can_be_trimmed():
    session = onnxjit.ExecutionSession(square(), max_kept_memory="3M")
    for rows, is_kept in (500, True), (1000, False), (500, True):
        x, expected = square_case(rows)
        np.testing.assert_array_equal(session.run(x)[0], expected)
        assert session.stats.workspace_bytes >= 4 * rows**2
        assert session.trim() == (session.stats.workspace_bytes if is_kept else 0)
        assert session.trim() == 0


def test_rank():
    def of_rank(rank: int) -> onnx.ModelProto:
        model = text_model("g (float x) => (y) { y = Neg(x) }")
        model.graph.input[0].CopyFrom(
            helper.make_tensor_value_info("x", TensorProto.FLOAT, [1] * rank)
        )
        return model

    assert run(of_rank(64), {"x": np.ones([1] * 64, np.float32)})[0].item() == -1
    with pytest.raises(onnxjit.Unsupported, match="10000 axes"):
        onnxjit.ExecutionSession(of_rank(10_000))


def test_a_size_with_exponentially_many_terms():
    model, _ = node_model("Pad", np.ones([1] * 40, np.float32), np.ones(80, np.int64))
    model.graph.initializer.append(numpy_helper.from_array(np.ones(80, np.int64), "x1"))
    del model.graph.input[1]
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.Clear()
    with pytest.raises(onnxjit.Unsupported, match="more terms than the limit"):
        onnxjit.ExecutionSession(model)


def test_a_shape_of_very_many_sizes_is_refused_before_it_is_read():
    with pytest.raises(onnxjit.Unsupported, match="100000000 sizes"):
        onnxjit.ExecutionSession(
            text_model("g (int64[100000000] s) => (y) { y = ConstantOfShape(s) }")
        )
    model = text_model("g (float[1] x, int64[n] shape) => (y) { y = Reshape(x, shape) }")
    with pytest.raises(onnxjit.Unsupported, match="2000 sizes"):
        run(model, {"x": np.float32([1]), "shape": np.ones(2000, np.int64)})
