"""Files with faults that leave their meaning clear load, as they do in ONNX Runtime."""

import numpy as np
import onnx
import onnxjit
import pytest
from onnxruntime import datasets

from tests.operators.support import (
    BACKENDS,
    assert_same,
    check,
    check_fails,
    node_model,
    onnx_runtime,
    random,
    run,
    text_model,
)

X = random(2, 3)


@pytest.mark.parametrize("opset", [11, 17])
def test_an_unknown_attribute_gives_a_warning_and_the_default(opset, caplog):
    model, feed = node_model("LayerNormalization", X, X[0], opset=opset, epsion=9.0)
    check(model, feed, onnx_runtime, atol=1e-5)
    assert "LayerNormalization 'node': the operator has no attribute 'epsion'" in caplog.text


def test_an_unknown_attribute_of_an_operator_that_is_a_function(caplog):
    scores, labels = X, np.array([2, 0])
    expected = onnx_runtime(*node_model("SoftmaxCrossEntropyLoss", scores, labels, opset=13))
    check(*node_model("SoftmaxCrossEntropyLoss", scores, labels, reduce="sum"), expected)
    assert "no attribute 'reduce'" in caplog.text


def test_attributes_that_tools_keep_for_themselves_pass_in_silence(caplog):
    check(*node_model("Relu", X, __origin=1), np.maximum(X, 0))
    assert not caplog.text


def two_constants(second):
    return text_model(f"""g (float[2, 3] x) => (float[2, 3] y) {{
        c = Constant<value = float[1] one {{2}}>()
        t = Mul(x, c)
        c = Constant<value = float[1] other {{{second}}}>()
        y = Add(t, c) }}""")


def test_a_constant_may_be_repeated():
    check(two_constants(2), {"x": X}, X * 2 + 2)
    check_fails(two_constants(3), {"x": X}, "'c' is the output of two nodes", onnxjit.InvalidModel)


def test_the_last_initialiser_of_a_name_counts():
    graph = "g (float[2, 3] x) => (float[2, 3] y) <float c = {3}, float c = {4}> { y = Add(x, c) }"
    check(text_model(graph), {"x": X}, onnx_runtime)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_input_that_is_declared_a_scalar_takes_any_rank(backend):
    model = text_model("g (float x, float z) => (float y) { y = Sub(x, z) }")
    with onnxjit.ExecutionSession(model, backend=backend, cache=False) as session:
        for shapes in [((), ()), ((1,), ()), ((2, 3), ()), ((), (4,)), ((5, 1), ()), ((), ())]:
            feed = {"x": random(*shapes[0]), "z": random(*shapes[1], low=0)}
            assert_same(session.run(feed), onnx_runtime(model, feed), 1e-6, 0)
        assert session.stats.variants == 3
        with pytest.raises(onnxjit.InvalidInput, match="wrong rank"):
            run(model, {"x": X, "z": X}, backend, max_variants=0)


def test_a_model_that_makes_no_sense_for_its_declared_scalar():
    model = text_model("""g (float x) => (float y) {
        sizes = Constant<value_ints = [3, 2]>()
        y = Reshape(x, sizes) }""")
    check(model, {"x": X}, onnx_runtime, forms=["inputs"])


def test_a_fault_that_no_rank_mends_still_fails_the_load():
    model = text_model("g (float s, float[2] a, float[3] b) => (float[] y) { y = Sum(s, a, b) }")
    with pytest.raises(onnxjit.InvalidModel, match="do not broadcast"):
        onnxjit.ExecutionSession(model, cache=False)


def test_the_example_with_more_coefficients_than_features(caplog):
    model = onnx.load(datasets.get_example("logreg_iris.onnx"))
    check(model, {"float_input": random(3, 2)}, onnx_runtime, forms=["inputs", "constants"])
    assert "coefficients for 4 features, but its input has only 2" in caplog.text


def test_a_newer_opset_gives_a_warning_at_every_load(tmp_path, caplog):
    onnx.save(node_model("Relu", X, opset=99)[0], tmp_path / "model.onnx")
    for is_cached in (False, True):
        caplog.clear()
        with onnxjit.ExecutionSession(tmp_path / "model.onnx", cache_dir=tmp_path / "c") as session:
            assert session.stats.cache_hit == is_cached
            np.testing.assert_array_equal(session.run(X)[0], np.maximum(X, 0))
        assert caplog.text.count("opset 99 of ai.onnx") == 1


def test_a_standard_domain_that_is_not_imported_has_its_newest_opset():
    model, feed = node_model("Softmax", random(2, 3, 2))
    model.opset_import[0].CopyFrom(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    check(model, feed, onnx_runtime)
