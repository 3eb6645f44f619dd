import shutil
from pathlib import Path

import onnx
import pytest

from bench.clients import packages
from tests.ort_clients.support import embedder


@pytest.fixture(scope="session")
def headers():
    if not shutil.which("micromamba"):
        pytest.skip("ONNX Runtime's headers come from conda-forge, through micromamba")
    return packages.headers()


@pytest.fixture
def model(tmp_path):
    onnx.save(embedder(), path := tmp_path / "embedder.onnx")
    return path


@pytest.fixture(scope="session")
def operators_library(headers, tmp_path_factory):
    library = tmp_path_factory.mktemp("operators") / "liboperators.so"
    flags = ("-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-isystem", headers)
    packages.output_of(
        "c++", *flags, Path(__file__).with_name("operators_library.cpp"), "-o", library
    )
    return library
