"""Times MiniLM through each client of ONNX Runtime, on the real library and on onnxjit's."""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import onnx
import onnxjit

from bench import report
from bench.arguments import count, parser_for
from bench.clients.packages import output_of
from bench.clients.programs import CLIENTS, SOURCES, SWITCH, compile_cpp, run
from bench.zoo.cases import CASES

RUNS = 300


def seconds_of_a_call(folder: Path) -> list[float]:
    """Through our libonnxruntime.so.1, and through onnxjit.h."""
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[4] x) => (float[4] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), model := folder / "negate.onnx")
    prefix = onnxjit.get_prefix()
    flags = ("-O2", f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib")
    program = compile_cpp(SOURCES / "overhead.cpp", folder / "overhead", *flags, "-lonnxjit")
    return [*map(float, output_of(*SWITCH, program, model).split())]


def main() -> None:
    parser = parser_for("bench.clients", __doc__, list(CLIENTS))
    parser.add_argument("--rounds", type=count, default=3, metavar="N", help="(default: 3)")
    arguments = parser.parse_args()
    model = CASES["minilm_16"].model_file()
    commands = {name: CLIENTS[name]() for name in arguments.cases}

    print(report.machine(), end="\n\n")
    table = report.Table("client", "onnxjit ms", "ORT ms", "vs ORT")
    for name, command in commands.items():
        rounds = [
            (run([*SWITCH, *command], model, RUNS), run(command, model, RUNS))
            for _ in range(arguments.rounds)
        ]
        np.testing.assert_allclose(rounds[0][0].numbers, rounds[0][1].numbers, atol=1e-4)
        times = [median(each.seconds for each in engine) for engine in zip(*rounds, strict=True)]
        gain = median(theirs.seconds / ours.seconds for ours, theirs in rounds)
        table.row(name, [*map(report.milliseconds, times), report.ratio(gain)])
    with tempfile.TemporaryDirectory() as folder:
        layered, direct = seconds_of_a_call(Path(folder))
    print(f"\nThe layer adds {(layered - direct) * 1e6:.2f} µs to a call of {direct * 1e6:.2f} µs.")


if __name__ == "__main__":
    main()
