"""Small models with named nodes, and ways to see where they run."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxjit

from tests.bindings.programs import ROOT
from tests.operators.support import random, with_weights

NEGATE = "g (float[n] x) => (float[n] y) { [flip] y = Neg(x) }"


def with_random_weights(graph: str, **shapes: tuple[int, ...]) -> onnx.ModelProto:
    generator = np.random.default_rng(0)
    weights = {
        name: generator.uniform(-0.3, 0.3, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    return with_weights(graph, 20, **weights)


def cnn() -> onnx.ModelProto:
    """A ResNet of one block, for any batch and image size."""
    return with_random_weights(
        """g (float[n, 3, h, w] x) => (float[n, 10] y) {
            [stem] a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, w0, b0)
            [stem_relu] b = Relu(a)
            [pool] c = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]> (b)
            ["block.0"] d = Conv <pads = [1, 1, 1, 1]> (c, w1)
            [skip] e = Add(d, c)
            [mean] f = GlobalAveragePool(e)
            [flat] g = Flatten(f)
            [head] z = Gemm <transB = 1> (g, w2)
            [softmax] y = Softmax(z)
        }""",
        w0=(24, 3, 3, 3),
        b0=(24,),
        w1=(24, 24, 3, 3),
        w2=(10, 24),
    )


def images(batch: int = 2, side: int = 19) -> dict[str, np.ndarray]:
    return {"x": random(batch, 3, side, side + 2)}


def encoder() -> onnx.ModelProto:
    """A MiniLM of one layer and two heads, for any batch and length."""
    return with_random_weights(
        """g (int64[b, s] ids) => (float[b, s, 40] y)
            <int64[4] heads = {0, 0, 2, 20}, int64[3] joined = {0, 0, 40}> {
            e = Gather(table, ids)
            x = LayerNormalization(e, gain)
            p = MatMul(x, wq)
            h = Reshape(p, heads)
            q = Transpose <perm = [0, 2, 1, 3]> (h)
            k = Transpose <perm = [0, 2, 3, 1]> (h)
            scores = MatMul(q, k)
            weights = Softmax(scores)
            mixed = MatMul(weights, q)
            t = Transpose <perm = [0, 2, 1, 3]> (mixed)
            r = Reshape(t, joined)
            o = MatMul(r, wo)
            a = Gelu(o)
            y = Add(a, x)
        }""",
        table=(50, 40),
        gain=(40,),
        wq=(40, 40),
        wo=(40, 40),
    )


def write_rules(path: Path, *rules: tuple[str, str, str]) -> Path:
    """Each rule is a device, a type and a name, and has a line of its own, from the second on."""
    keys = ("device", "node_type", "onnx_node_name")
    lines = ",\n".join(json.dumps(dict(zip(keys, rule, strict=True))) for rule in rules)
    path.write_text(f'{{"device_placement": [\n{lines}\n]}}')
    return path


def placed(model: Any, **options: Any) -> dict[str, tuple[str, str]]:
    """Each node's device and reason by its name, without compiling anything."""
    nodes = json.loads(onnxjit.dump(model, "placement", **options))
    return {node["name"]: (node["device"], node["reason"]) for node in nodes}


def names_on(device: str, model: Any, **options: Any) -> set[str]:
    return {name for name, (where, _) in placed(model, **options).items() if where == device}


def where_it_ran(steps: list[onnxjit.Step]) -> dict[str, set[str]]:
    """For each node, as in "Conv 'stem'", the back ends of the kernels that did its work."""
    places: dict[str, set[str]] = {}
    for step in steps:
        for node in step.nodes if step.name not in ("upload", "download") else []:
            places.setdefault(node, set()).add(step.name.rpartition(":")[0] or "cpu")
    return places


def in_new_process(script: str, *arguments: object, **variables: str) -> tuple[str, str]:
    """What `script` prints to standard output and to standard error."""
    result = subprocess.run(
        [sys.executable, "-c", f"import sys, onnxjit\n{script}", *map(str, arguments)],
        env=os.environ | variables,
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip(), result.stderr
