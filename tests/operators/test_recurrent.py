"""RNN, GRU and LSTM. ONNX's reference ignores most of their options, so ONNX Runtime judges."""

from typing import Any

import numpy as np
import onnxjit
import pytest
from onnx import numpy_helper

from tests.operators.support import (
    check,
    check_fails,
    in_form,
    node_model,
    onnx_runtime,
    random,
    reference,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
HIDDEN = 5


def operands(kind: str, directions: int, steps: int = 4, batch: int = 3) -> list[Any]:
    """Every input but the lengths."""
    rows = GATES[kind] * HIDDEN
    shapes = [(directions, rows, 6), (directions, rows, HIDDEN), (directions, 2 * rows)]
    weights = [random(*shape, low=-0.7, high=0.7) for shape in shapes]
    inputs = [random(steps, batch, 6), *weights, None, random(directions, batch, HIDDEN)]
    if kind == "LSTM":
        inputs += [random(directions, batch, HIDDEN, high=1), random(directions, 3 * HIDDEN)]
    return inputs


def model(kind: str, inputs: list[Any], opset: int = 14, **attributes: Any) -> Any:
    outputs = 3 if kind.endswith("LSTM") else 2
    return node_model(kind, *inputs, opset=opset, outputs=outputs, hidden_size=HIDDEN, **attributes)


@pytest.mark.parametrize("kind", GATES)
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_lengths_in_a_batch_that_spans_tasks(kind: str, direction: str) -> None:
    inputs = operands(kind, 2 if direction == "bidirectional" else 1, batch=13)
    inputs[4] = np.arange(13, dtype=np.int32) % 5
    check(*model(kind, inputs, direction=direction), onnx_runtime, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("RNN", {"clip": 0.5, "activations": ["Relu", "Softsign"]}),
        ("RNN", {"activations": ["Elu", "ThresholdedRelu"], "activation_alpha": [0.7, 0.2]}),
        ("GRU", {"clip": 0.5}),
        ("GRU", {"linear_before_reset": 1}),
        (
            "GRU",
            {
                "activations": ["HardSigmoid", "LeakyRelu", "Sigmoid", "ScaledTanh"],
                "activation_alpha": [0.3, 0.1, 1.5],
                "activation_beta": [0.4, 0.6],
            },
        ),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "Softsign", "Affine", "Sigmoid", "Tanh", "Relu"],
                "activation_alpha": [0.5],
                "activation_beta": [0.1],
            },
        ),
    ],
)
def test_options(kind: str, attributes: dict[str, Any]) -> None:
    case = model(kind, operands(kind, 2), direction="bidirectional", **attributes)
    check(*case, onnx_runtime, forms=["weights"], atol=1e-5)


@pytest.mark.parametrize("kind", GATES)
def test_batch_first_is_the_same_run_transposed(kind: str) -> None:
    inputs = operands(kind, 2)
    y, *states = onnx_runtime(*model(kind, inputs, direction="bidirectional"))
    swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    case = model(kind, swapped, direction="bidirectional", layout=1)
    check(*case, expected, forms=["symbolic"], atol=1e-5)


@pytest.mark.parametrize("kind", GATES)
def test_first_opset(kind: str) -> None:
    inputs = operands(kind, 1, batch=1)[:3]
    expected = onnx_runtime(*model(kind, inputs))
    check(*model(kind, inputs, opset=1, output_sequence=1), expected, forms=["weights"], atol=1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float64, 1e-12)])
def test_other_precisions(dtype: Any, tolerance: float) -> None:
    inputs = [x if x is None else x.astype(dtype) for x in operands("LSTM", 1)]
    exact = reference(*model("LSTM", [x if x is None else x.astype(np.float64) for x in inputs]))
    expected = [y.astype(dtype) for y in exact]
    check(*model("LSTM", inputs), expected, forms=["weights"], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("steps", "batch"), [(0, 3), (4, 0)])
def test_nothing_to_do_keeps_the_initial_states(steps: int, batch: int) -> None:
    inputs = operands("LSTM", 1, steps, batch)
    expected = [np.zeros((steps, 1, batch, HIDDEN), np.float32), inputs[5], inputs[6]]
    check(*model("LSTM", inputs), expected)


@pytest.mark.parametrize(
    ("position", "operand", "message"),
    [
        (1, random(1, 15, 7), "axis 2 of W"),
        (3, random(1, 29), "axis 1 of input 3"),
        (4, np.array([1, 5, 2], np.int32), "sequence length is out of range"),
        (5, random(1, 2, HIDDEN), "initial state"),
    ],
)
def test_operands_that_do_not_fit(position: int, operand: Any, message: str) -> None:
    inputs = operands("GRU", 1)
    inputs[position] = operand
    check_fails(*model("GRU", inputs), message, onnxjit.Error, forms=["inputs", "symbolic"])


@pytest.mark.parametrize("columns", [(), (4 * HIDDEN,)])
def test_quantised_weights(columns: tuple[int, ...]) -> None:
    inputs = operands("LSTM", 2)
    quantised, parameters = list(inputs), []
    for position in (1, 2):
        codes = (inputs[position].swapaxes(1, 2) * 100 + 128).astype(np.uint8)
        scale = random(2, *columns, low=0.005, high=0.01)
        zero_point = np.full(scale.shape, 128, np.uint8)
        quantised[position] = codes
        parameters += [scale, zero_point]
        inputs[position] = (codes.swapaxes(1, 2) - np.float32(128)) * scale.reshape(2, -1, 1)
    name = "com.microsoft.DynamicQuantizeLSTM"
    case = model(name, quantised + parameters, opset=1, direction="bidirectional")
    exact = onnx_runtime(*model("LSTM", inputs, direction="bidirectional"))
    check(*case, exact, forms=["weights"], atol=1e-5)
    # ONNX Runtime rounds the activations to 8 bits too.
    for theirs, ours in zip(onnx_runtime(*case), exact, strict=True):
        np.testing.assert_allclose(theirs, ours, atol=0.05)


@pytest.mark.parametrize(("kind", "directions"), [("LSTM", 1), ("GRU", 1), ("RNN", 2)])
@pytest.mark.threaded
def test_threads_that_share_a_wide_step_give_the_same_bytes(kind: str, directions: int) -> None:
    hidden, steps = 330, 5
    rows = GATES[kind] * hidden
    weights = [random(directions, rows, size, low=-0.1, high=0.1) for size in (6, hidden)]
    direction = "bidirectional" if directions == 2 else "forward"
    operands = [random(steps, 1, 6), *weights, None, np.int32([steps])]
    wide, feed = node_model(kind, *operands, opset=14, hidden_size=hidden, direction=direction)
    for port in list(wide.graph.input)[1:3]:
        wide.graph.initializer.append(numpy_helper.from_array(feed.pop(port.name), port.name))
        wide.graph.input.remove(port)
    wide, feed = in_form(wide, feed, "symbolic")
    sessions = [onnxjit.ExecutionSession(wide, threads=n, cache=False) for n in (1, 2)]
    for batch in (1, 5, 14, 27):
        feed |= {"x0": random(steps, batch, 6), "x4": steps - np.arange(batch, dtype=np.int32) % 3}
        alone, shared = (session.run(feed)[0] for session in sessions)
        np.testing.assert_allclose(alone, onnx_runtime(wide, feed)[0], atol=1e-5)
        np.testing.assert_array_equal(shared, alone)
