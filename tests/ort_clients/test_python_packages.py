"""Python packages with native code that calls `OrtApi`, on the real library and on ours."""

import json
import os
import sys

import numpy as np
import onnx
import onnxjit.ort
import onnxruntime
import pytest

from bench.clients.packages import python_package
from bench.clients.programs import SWITCH
from tests.operators.support import random, text_model, with_weights
from tests.ort_clients.models import MODELS
from tests.ort_clients.support import outcome_of

GENERATE = """
import json, sys
import onnxruntime_genai as genai

model = genai.Model(sys.argv[1])
settings = genai.GeneratorParams(model)
settings.set_search_options(max_length=40, **json.loads(sys.argv[2]))
generator = genai.Generator(model, settings)
generator.append_tokens([5, 9, 23, 42])
while not generator.is_done():
    generator.generate_next_token()
print(generator.get_sequence(0).tolist())
"""

TOKENIZE = """
import sys
import numpy as np, onnxruntime, onnxruntime_extensions as extensions

strings = [extensions.PyOp.dt_string]

@extensions.onnx_op(op_type="Reverse", inputs=strings, outputs=strings)
def reverse(texts):
    return np.array([text[::-1] for text in texts])

options = onnxruntime.SessionOptions()
options.register_custom_ops_library(extensions.get_library_path())
session = onnxruntime.InferenceSession(sys.argv[1], options)
for text in ("The cats sat", "a cat, unknown", "sat"):
    print([output.tolist() for output in session.run(None, {"text": np.array([text])})])
"""


def assert_same_output(script, package, arguments, folder):
    (path := folder / "script.py").write_text(script)
    variables = {
        "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{python_package(package)}",
        "ONNXJIT_CACHE_DIR": folder / "cache",
    }
    real = outcome_of(sys.executable, path, *arguments, **variables)
    assert real.returncode == 0 and not (folder / "cache").exists(), real.stderr
    ours = outcome_of(*SWITCH[:-1], path, *arguments, **variables)
    assert (ours.returncode, ours.stdout) == (0, real.stdout), ours.stderr
    assert list(folder.rglob("*.ojentry")) and "ONNX Runtime itself" not in ours.stderr
    return ours.stdout


@pytest.mark.parametrize("ort", [onnxjit.ort, onnxruntime], ids=["onnxjit", "onnxruntime"])
def test_a_library_of_operators(ort, operators_library):
    model = text_model(MODELS["custom"])
    model.opset_import.add(domain="org.example", version=1)
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.register_custom_ops_library(str(operators_library))
    session = ort.InferenceSession(model.SerializeToString(), options)
    assert session.run(None, {"x": np.float32([1, 2, 3])})[0].tolist() == [-10, -15]
    with pytest.raises(Exception, match=r"'picky'.*mine takes no NaN"):
        session.run(None, {"x": np.float32([np.nan])})


@pytest.mark.full
@pytest.mark.parametrize("shares_buffer", [True, False])
def test_genai(shares_buffer, tmp_path):
    cache = "float[batch, 2, {}, 16]"
    graph = f"""g (int64[batch, n] input_ids, int64[batch, total] attention_mask,
        {cache.format("past")} past_key_0, {cache.format("past")} past_value_0)
        => (float[batch, n, 64] logits,
            {cache.format("total")} present_key_0, {cache.format("total")} present_value_0)
        <int64[1] one = {{1}}, int64 axis = {{1}}> {{
        counts = ReduceSum<keepdims = 0>(attention_mask, one)  wide = Sub(counts, one)
        sizes = Shape(attention_mask)  length = Gather(sizes, axis)
        last = Cast<to = 6>(wide)  all = Cast<to = 6>(length)
        x = Gather(table, input_ids)  k = MatMul(x, to_key)  v = MatMul(x, to_value)
        heads, present_key_0, present_value_0 = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 2>(x, k, v, past_key_0, past_value_0, last, all)
        mixed = Add(heads, x)  logits = MatMul(mixed, to_logits)
    }}"""
    shapes = {"table": (64, 64), "to_key": (64, 32), "to_value": (64, 32), "to_logits": (64, 64)}
    weights = {name: random(*shapes[name], high=2 + i / 7) / 2 for i, name in enumerate(shapes)}
    onnx.save(with_weights(graph, **weights), tmp_path / "model.onnx")
    decoder = {
        "filename": "model.onnx",
        "session_options": {"provider_options": []},
        **{"head_size": 16, "hidden_size": 64, "num_hidden_layers": 1},
        **{"num_attention_heads": 4, "num_key_value_heads": 2},
        "inputs": {"past_key_names": "past_key_%d", "past_value_names": "past_value_%d"},
        "outputs": {
            "present_key_names": "present_key_%d",
            "present_value_names": "present_value_%d",
        },
    }
    model = {"type": "llama", "vocab_size": 64, "context_length": 64, "eos_token_id": 63}
    config = {"model": model | {"pad_token_id": 63, "decoder": decoder}, "search": {}}
    (tmp_path / "genai_config.json").write_text(json.dumps(config))
    search = json.dumps({"past_present_share_buffer": shares_buffer, "min_length": 40})
    tokens = assert_same_output(GENERATE, "onnxruntime-genai==0.18.0", [tmp_path, search], tmp_path)
    assert len(set(json.loads(tokens))) > 8


@pytest.mark.full
def test_extensions(tmp_path):
    model = text_model("""g (string[1] text) => (float[1, n, 4] embedded, int64[n] mask,
        int64[1, m] letters, string[1] backwards) <int64[1] first = {0}> {
        ids, types, mask = ai.onnx.contrib.BertTokenizer(text)
        row = Unsqueeze(ids, first)  embedded = Gather(table, row)
        letters = ai.onnx.contrib.GPT2Tokenizer(text)
        backwards = ai.onnx.contrib.Reverse(text)
    }""")
    model.opset_import.add(domain="ai.onnx.contrib", version=1)
    model.graph.initializer.append(onnx.numpy_helper.from_array(random(16, 4), "table"))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "a", "cat", "##s", "sat", ","]
    pieces = ["<|endoftext|>", "at", "cat", *map(chr, range(33, 127)), "Ġ"]
    vocabulary = json.dumps({piece: number for number, piece in enumerate(pieces)})
    bert, *_, gpt, _ = model.graph.node
    bert.attribute.append(onnx.helper.make_attribute("vocab_file", "\n".join(words)))
    for name, text in {"vocab": vocabulary, "merges": "#version: 0.2\na t\nc at\n"}.items():
        gpt.attribute.append(onnx.helper.make_attribute(name, text))
    onnx.save(model, path := tmp_path / "model.onnx")
    output = assert_same_output(TOKENIZE, "onnxruntime-extensions==0.15.2", [path], tmp_path)
    assert "tas stac ehT" in output
