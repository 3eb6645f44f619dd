"""Times a 4-bit decoder of Llama 3.2 1B's shape in turns with ONNX Runtime and llama.cpp."""

import argparse
from contextlib import ExitStack
from statistics import median
from typing import Any

import numpy as np

from bench import report
from bench.arguments import count
from bench.decoder.engines import ENGINES, tokens
from bench.decoder.gguf_file import WEIGHTS_OF_A_STEP, gguf_file
from bench.worker import EngineError, Worker
from bench.zoo.models import model_file

OURS, ORT, LLAMA, READ = ENGINES
BITS_OF_A_WEIGHT = 4.5
CONVERSATIONS = 8
LEAST_COSINE = 0.98
WORK = {
    "prompt of 512": ("prompt", 512),
    "step at 0": ("step", 0),
    "step at 2,048": ("step", 2048),
}


class DecoderWorker(Worker):
    server = "bench.decoder.engines"

    def ask(self, method: str, *arguments: object) -> Any:
        return self._call(method, *arguments)


def check(workers: dict[str, DecoderWorker]) -> None:
    """llama.cpp has random weights of its own, so its logits can only be finite."""
    ours, theirs, other = (workers[x].ask("logits", tokens(40)) for x in (OURS, ORT, LLAMA))
    cosine = ours @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs))
    if not (cosine >= LEAST_COSINE and np.isfinite(other).all()):
        raise EngineError(f"wrong logits: the cosine with ONNX Runtime's is {cosine}")


def measure(workers: dict[str, DecoderWorker], rounds: int) -> None:
    peers = (ORT, LLAMA)
    table = report.Table("work", *(f"{engine} ms" for engine in (OURS, *peers)), "speed-up")
    for name, request in WORK.items():
        times = [{x: workers[x].ask(*request) for x in (OURS, *peers)} for _ in range(rounds)]
        figures = [report.milliseconds(median(each[x] for each in times)) for x in (OURS, *peers)]
        speed_up = median(min(each[x] for x in peers) / each[OURS] for each in times)
        table.row(name, [*figures, report.ratio(speed_up)])

    shares, gains = [], []
    for _ in range(rounds):
        read, alone = (workers[x].ask("step", 0) for x in (READ, OURS))
        shares.append(read / alone)
        gains.append(CONVERSATIONS * alone / workers[OURS].ask("step_of_many", CONVERSATIONS))
    print(f"\nA step has {report.percent(median(shares))} of the speed of a plain read.")
    print(f"{CONVERSATIONS} conversations give {report.ratio(median(gains))} the tokens of one.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.decoder", description=__doc__)
    parser.add_argument("--threads", type=count, default=2, metavar="N", help="(default: 2)")
    parser.add_argument("--rounds", type=count, default=3, metavar="N", help="(default: 3)")
    arguments = parser.parse_args()

    model, size = model_file("decoder"), int(WEIGHTS_OF_A_STEP * BITS_OF_A_WEIGHT / 8)
    sources = {OURS: model, ORT: model, LLAMA: gguf_file(), READ: size}
    print(report.machine(), end="\n\n")
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(DecoderWorker(engine)) for engine in ENGINES}
        for engine, worker in workers.items():
            worker.ask("load", sources[engine], arguments.threads)
        check(workers)
        measure(workers, arguments.rounds)


if __name__ == "__main__":
    main()
