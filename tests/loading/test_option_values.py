"""Sizes, paths and shapes as people write them, in options and in config files."""

import json

import onnxjit
import pytest

from tests.operators.support import random, text_model

MODEL = text_model("g (float[n, c] x) => (y) { [flip] y = Neg(x) }")


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("1.5G", 1_500_000_000),
        ("1 GiB", 2**30),
        ("1e9", 10**9),
        (1e9, 10**9),
        ("0.5 mb", 500_000),
        ("2Ki", 2048),
        (" 4096 B", 4096),
    ],
)
def test_sizes(text, size):
    graph = "g (float[1] x, int64[1] shape) => (y) { y = Expand(x, shape) }"
    session = onnxjit.ExecutionSession(text_model(graph), "interpreter", max_run_memory=text)
    with pytest.raises(onnxjit.RunError, match=rf"\b{size} bytes"):
        session.run([random(1), [2**30]])


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads with a config file in `etc`, from the working folder `work`, with the home `home`."""
    for name in ("etc", "work", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def with_config(config, **options):
        (tmp_path / "etc" / "config.json").write_text(json.dumps(config))
        return onnxjit.ExecutionSession(MODEL, config_file="../etc/config.json", **options)

    return with_config


def test_a_tilde_is_the_home_folder(load, tmp_path):
    load({"cache-dir": "~/x"})
    load({}, flags="--cache-dir=~/y")
    assert {path.parts[-3] for path in (tmp_path / "home").rglob("*.ojentry")} == {"x", "y"}
    assert not any((tmp_path / "work").iterdir())


def write_rules(folder, device):
    rule = {"device": device, "node_type": ".*", "onnx_node_name": ".*"}
    (folder / "rules.json").write_text(json.dumps({"device_placement": [rule]}))


@pytest.mark.parametrize(
    "config",
    [
        {"load-device-placement-file": "rules.json"},
        {"cpu": {"compile_options": ["--nnpa-load-device-placement-file=rules.json"]}},
    ],
)
def test_a_relative_path_is_sought_beside_the_config_file_first(load, tmp_path, config):
    def device(**options):
        (node,) = load(config, **options).placement
        return node.device

    write_rules(tmp_path / "work", "interpreter")
    assert device() == "interpreter"
    write_rules(tmp_path / "etc", "cpu")
    assert device() == "cpu"
    assert device(load_device_placement_file="rules.json") == "interpreter"


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ({"x": ["2", " 8"]}, [2, 8]),
        ({"x": ["2*batch", 8.0]}, ["n", 8]),
        ({"x": ["-1", None], "c": "3"}, ["n", 3]),
    ],
)
def test_sizes_in_quotes(load, shapes, expected):
    assert load({"shapes": shapes}).inputs[0].shape == expected


def test_a_size_in_quotes_has_to_be_whole(load):
    with pytest.raises(onnxjit.InvalidInput, match=r"whole number.*'2\.5'"):
        load({"shapes": {"x": ["2.5", 8]}})
