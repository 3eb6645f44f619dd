"""Runs a small model in each of the forms that take different paths, on each back end."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxjit
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

BACKENDS = ("interpreter", "cpu")
EVERY_BACKEND = (*BACKENDS, "opencl")

# How operands reach the model: as they are declared, with every size unknown until the run, with
# all but the first as initialisers, and all as initialisers.
FORMS = ("inputs", "symbolic", "weights", "constants")

Feed = dict[str, Any]


def random(*shape: int, dtype: Any = np.float32, low: float = -2, high: float = 2) -> np.ndarray:
    """Uniform numbers that depend on the arguments alone."""
    generator = np.random.default_rng([*shape, int(abs(low) + 7 * abs(high))])
    return np.asarray(generator.uniform(low, high, shape)).astype(dtype)


def node_model(
    operator: str, *operands: Any, opset: int | None = None, outputs: int = 1, **attributes: Any
) -> tuple[onnx.ModelProto, Feed]:
    """A model of one node, and its feed. An operand of None is left out.

    `operator` is "Relu" or "com.microsoft.Gelu", by default at the newest opset.
    """
    domain, _, name = operator.rpartition(".")
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    feed = {key: np.asarray(value) for key, value in zip(names, operands, strict=True) if key}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(name, names, results, name="node", domain=domain, **attributes)],
        name,
        [_describe(key, value) for key, value in feed.items()],
        [helper.make_empty_tensor_value_info(result) for result in results],
    )
    newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
    versions = {"": 21, domain: opset or newest.get(domain, 1)}
    imports = [helper.make_opsetid(*entry) for entry in versions.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feed


def text_model(graph: str, opset: int = 21) -> onnx.ModelProto:
    """A model from ONNX's text syntax: "g (float[2] x) => (float[2] y) { y = Relu(x) }"."""
    imports = f'"": {opset}, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {graph}")


def with_weights(graph: str, opset: int = 21, **weights: np.ndarray) -> onnx.ModelProto:
    """A `text_model` with initialisers."""
    model = text_model(graph, opset)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def in_form(model: onnx.ModelProto, feed: Feed, form: str) -> tuple[onnx.ModelProto, Feed]:
    """A copy of `model` in one of `FORMS`, and what is left to feed it."""
    model, feed = onnx.ModelProto.FromString(model.SerializeToString()), dict(feed)
    graph = model.graph
    tensors = [port for port in graph.input if port.type.HasField("tensor_type")]
    tensors = [port for port in tensors if port.name in feed]
    if form == "symbolic":
        for position, port in enumerate(tensors):
            for axis, dim in enumerate(port.type.tensor_type.shape.dim):
                dim.dim_param = f"size_{position}_{axis}"
    elif form != "inputs":
        kept = graph.input[0].name if form == "weights" and graph.input else None
        for port in (port for port in tensors if port.name != kept):
            value = np.asarray(feed.pop(port.name))
            graph.initializer.append(numpy_helper.from_array(value, port.name))
            graph.input.remove(port)
    return model, feed


def run(model: onnx.ModelProto, feed: Feed, backend: str = "cpu", **options: Any) -> list[Any]:
    with onnxjit.ExecutionSession(model, backend=backend, cache=False, **options) as session:
        return session.run(feed)


def reference(model: onnx.ModelProto, feed: Feed) -> list[Any]:
    """What ONNX's reference implementation gives."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feed)


def onnx_runtime(model: onnx.ModelProto, feed: Feed) -> list[Any]:
    """What ONNX Runtime gives, without its optimisations."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def check(
    model: onnx.ModelProto,
    feed: Feed,
    expected: Any = reference,
    *,
    forms: Sequence[str] = FORMS,
    rtol: float = 1e-5,
    atol: float = 1e-6,
) -> None:
    """Asserts the outputs in each form on each back end: `check(*node_model("Relu", x))`.

    `expected` is an oracle such as `reference`, a list of the outputs, or the only one.
    """
    outputs = _outputs_of(expected, model, feed)
    for where, variant, rest, backend in _runs(model, feed, forms):
        assert_same(run(variant, rest, backend), outputs, rtol, atol, where)


def check_everywhere(
    model: onnx.ModelProto,
    feed: Feed,
    expected: Any = reference,
    *,
    forms: Sequence[str] = FORMS,
    rtol: float = 1e-5,
    atol: float = 1e-6,
) -> None:
    """`check`, and OpenCL too, with fixed and symbolic sizes alone: its compiles are slow."""
    outputs = _outputs_of(expected, model, feed)
    check(model, feed, outputs, forms=forms, rtol=rtol, atol=atol)
    for form in (form for form in forms if form in ("inputs", "symbolic")):
        variant, rest = in_form(model, feed, form)
        with onnxjit.ExecutionSession(variant, backend="opencl", cache=False) as session:
            assert_same(session.run(rest), outputs, rtol, atol, f"with {form} on opencl")
            assert session.backend == "opencl", "the device failed"


def check_fails(
    model: onnx.ModelProto,
    feed: Feed,
    message: str,
    error: Any = (onnxjit.InvalidModel, onnxjit.InvalidInput, onnxjit.RunError),
    *,
    forms: Sequence[str] = FORMS,
) -> None:
    """Asserts that loading or running raises `error` with `message` in its text."""
    for where, variant, rest, backend in _runs(model, feed, forms):
        try:
            run(variant, rest, backend)
        except error as raised:
            assert message in str(raised), where
        else:
            raise AssertionError(f"no error {where}")


def assert_same(actual: Any, expected: Any, rtol: float, atol: float, where: str = "") -> None:
    """Compares types, shapes and elements, through lists and dicts. Only floats may differ."""
    if expected is None:
        assert actual is None, where
    elif isinstance(expected, Mapping):
        assert list(actual) == list(expected), where
        _assert_elements(*(np.array([*x.values()]) for x in (actual, expected)), rtol, atol, where)
    elif isinstance(expected, (list, tuple)):
        assert isinstance(actual, list) and len(actual) == len(expected), where
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, rtol, atol, f"{where} [{position}]")
    else:
        expected = np.asarray(expected)
        dtype = np.dtype(object) if expected.dtype.kind == "U" else expected.dtype
        assert (actual.dtype, actual.shape) == (dtype, expected.shape), (
            f"{where}: got {actual.dtype}{actual.shape}, expected {dtype}{expected.shape}"
        )
        _assert_elements(actual, expected, rtol, atol, where)


def _assert_elements(actual: Any, expected: Any, rtol: float, atol: float, where: str) -> None:
    name = expected.dtype.name
    if "float" in name or "complex" in name:
        wide = np.complex128 if "complex" in name else np.float64
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype(wide), expected.astype(wide)
        np.testing.assert_allclose(actual, expected, rtol, atol, err_msg=where)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=where)


def _outputs_of(expected: Any, model: onnx.ModelProto, feed: Feed) -> list[Any]:
    if callable(expected):
        expected = expected(model, feed)
    return expected if isinstance(expected, list) else [expected]


def _runs(model: onnx.ModelProto, feed: Feed, forms: Sequence[str]) -> Any:
    seen = []
    for form in forms:
        variant, rest = in_form(model, feed, form)
        if variant not in seen:
            seen.append(variant)
            for backend in BACKENDS:
                yield f"with {form} on {backend}", variant, rest, backend


def _describe(name: str, value: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
    )
