"""Whole models on an OpenCL device give the CPU's answers."""

import json

import onnxjit
import pytest

from bench.zoo.cases import CASES
from tests.backends.support import where_it_ran


def check(name, **options):
    """Returns where each node ran."""
    case = CASES[name]
    feed = case.inputs(1)
    expected = onnxjit.ExecutionSession(case.model_file(), "cpu", cache=False).run(feed)
    with onnxjit.ExecutionSession(case.model_file(), "opencl", cache=False, **options) as session:
        assert case.tolerance.mismatch(session.run(feed), expected) is None
        return where_it_ran(session.profile(feed))


@pytest.mark.parametrize("name", ["resnet50", "minilm_16", "minilm_8x64"])
def test_every_product_runs_on_the_device(name):
    places = check(name)
    products = [node for node in places if node.startswith(("Conv ", "MatMul ", "Gemm "))]
    assert len(products) >= 48 and all(places[node] == {"opencl"} for node in products)


@pytest.mark.parametrize("name", ["resnet50", "minilm_16"])
def test_an_edited_file_splits_a_model_across_all_three_back_ends(name, tmp_path):
    path = tmp_path / "placement.json"
    onnxjit.dump(
        CASES[name].model_file(), "placement", backend="opencl", save_device_placement_file=path
    )
    content = json.loads(path.read_text())
    for position, rule in enumerate(content["device_placement"]):
        rule["device"] = {3: "cpu", 7: "interpreter"}.get(position // 4 % 10, rule["device"])
    path.write_text(json.dumps(content))

    places = check(name, load_device_placement_file=path)
    assert set().union(*places.values()) == {"cpu", "interpreter", "opencl"}
