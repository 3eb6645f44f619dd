"""Times models on an OpenCL device beside PyTorch with CUDA graphs, from host to host.

It needs PyTorch, onnx and onnxjit. Without CUDA, PyTorch runs on the CPU, which only tries it out.
"""

import copy
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import TypeAlias

# PyTorch may bring a libstdc++ of its own, so it loads first.
import torch

# isort: split
import numpy as np
import onnxjit

from bench import report
from bench.arguments import count, counts, parser_for
from bench.gpu.models import MODELS

Run: TypeAlias = Callable[[], np.ndarray]

# Of the largest magnitude of PyTorch's f32 output.
TOLERANCES = {"f32": 1e-4, "tf32": 2e-2, "f16": 2e-2}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def export(module: torch.nn.Module, inputs: list[torch.Tensor], path: Path) -> dict[str, str]:
    """Returns the ties of its KV cache."""
    ties = {f"present{i}": f"past{i}" for i in range(len(inputs) - 1)}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs),
            path,
            dynamo=False,
            opset_version=20,
            input_names=["x", *ties.values()],
            output_names=["y", *ties],
            dynamic_axes={name: {2: "past"} for name in ties.values()}
            | {name: {2: "all"} for name in ties},
        )
    return ties


def on_onnxjit(path: Path, ties: dict[str, str], inputs: list[torch.Tensor], precision: str) -> Run:
    """A KV cache grows by a token in each run."""
    session = onnxjit.ExecutionSession(path, "opencl", cache=False, precision=precision)
    x, *past = (tensor.numpy() for tensor in inputs)
    state = session.create_state(ties) if ties else None
    feed = {"x": x} | dict(zip(ties.values(), past, strict=True))

    def run() -> np.ndarray:
        nonlocal feed
        (y,), feed = session.run(feed, state=state), {"x": x}
        if session.backend != "opencl":
            raise SystemExit("The device failed.")
        return y

    return run


def on_pytorch(module: torch.nn.Module, inputs: list[torch.Tensor], precision: str) -> Run:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    torch.backends.cudnn.benchmark = True
    dtype = torch.float16 if precision == "f16" and DEVICE == "cuda" else torch.float32
    layout = torch.contiguous_format if precision == "f32" else torch.channels_last
    module = copy.deepcopy(module).to(DEVICE, dtype, memory_format=layout)
    x, past = inputs[0].to(DEVICE), [tensor.to(DEVICE, dtype) for tensor in inputs[1:]]

    def forward() -> torch.Tensor:
        result = module(x.to(dtype) if x.is_floating_point() else x, *past)
        return (result[0] if past else result).float()

    if DEVICE == "cpu":
        return lambda: forward().numpy()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            forward()
    with torch.cuda.graph(graph):
        y = forward()

    def replay(_keeps_alive: object = (module, past)) -> np.ndarray:
        x.copy_(inputs[0])
        graph.replay()
        return y.cpu().numpy()

    return replay


def seconds_of(run: Run, runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median(times)


def compare(
    ours: Run, theirs: Run, expected: np.ndarray, rounds: int, runs: int
) -> dict[str, float]:
    error = float(np.abs(ours() - expected).max() / np.abs(expected).max())
    times = [(seconds_of(ours, runs), seconds_of(theirs, runs)) for _ in range(rounds)]
    return {
        "onnxjit": median(a for a, _ in times),
        "pytorch": median(b for _, b in times),
        "speed_up": median(b / a for a, b in times),
        "error": error,
    }


@torch.no_grad()
def main() -> None:
    parser = parser_for("bench.gpu.measure", __doc__, list(MODELS))
    parser.add_argument("--batches", type=counts, default=[1, 32], metavar="N,N")
    parser.add_argument("--precisions", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--rounds", type=count, default=3, metavar="N")
    parser.add_argument("--runs", type=count, default=9, metavar="N", help="in each round")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(MODELS):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")

    devices = onnxjit.system_metadata().devices[1:]
    peer = torch.cuda.get_device_name() if DEVICE == "cuda" else "the CPU"
    ours = devices[0].name if devices else "no device"
    print(f"onnxjit on {ours}; PyTorch {torch.__version__} on {peer}\n")
    table = report.Table(
        "case", "batch", "precision", "onnxjit ms", "PyTorch ms", "speed-up", "error"
    )
    results = []
    torch.manual_seed(0)
    for name, batch in ((name, batch) for name in arguments.cases for batch in arguments.batches):
        module, inputs = MODELS[name].make().eval(), MODELS[name].inputs(batch)
        expected = on_pytorch(module, inputs, "f32")()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            ties = export(module, inputs, path)
            for precision in arguments.precisions:
                runs = (
                    on_onnxjit(path, ties, inputs, precision),
                    on_pytorch(module, inputs, precision),
                )
                result = compare(*runs, expected, arguments.rounds, arguments.runs)
                is_right = result["error"] <= TOLERANCES[precision]
                results.append(
                    {"case": name, "batch": batch, "precision": precision, "is_right": is_right}
                    | result
                )
                times = (report.milliseconds(result[engine]) for engine in ("onnxjit", "pytorch"))
                figures = [
                    str(batch),
                    precision,
                    *times,
                    report.ratio(result["speed_up"]),
                    f"{result['error']:.0e}",
                ]
                table.row(name, figures, "" if is_right else "wrong answer")
    if arguments.json:
        report.write_json(arguments.json, results)
    if not all(result["is_right"] for result in results):
        raise SystemExit("onnxjit gave a wrong answer.")


if __name__ == "__main__":
    main()
