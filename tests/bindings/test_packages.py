"""Each package, installed outside the checkout, runs its sample and gives the same bytes."""

import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import onnx
import onnxjit
import pytest

from bench.clients.packages import resolve
from bench.clients.programs import CLIENTS, JAVA_INTERFACE
from tests.bindings.programs import (
    BUILD,
    DIGITS,
    ROOT,
    SAMPLES,
    build_client,
    exported_symbols,
    output_of,
)
from tests.ort_clients.support import assert_switches, embedder
from tests.platforms.packages import LARGEST_WHEEL

PYTHON_SAMPLE = SAMPLES / "python" / "read_digit.py"
STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")
MAVEN = ("mvn", "--batch-mode", "--quiet")
WITHOUT_BUILD = {"PYTHONPATH": ""}
ZDLC_FILES = (
    "include/OnnxMlirRuntime.h",
    "include/onnx-mlir/Runtime/OMTensor.h",
    "include/ExecutionSession.hpp",
    "lib/javaruntime.jar",
    "lib/PyRuntime.py",
    "lib/libcruntime.a",
    "include/OnnxMlirCompiler.h",
    "lib/libOnnxMlirCompiler.a",
)

# These tests share the build folder, so they take turns.
pytestmark = pytest.mark.xdist_group("packages")


@pytest.fixture(scope="module")
def expected() -> str:
    """Nine digits of each probability: enough to tell any two floats apart."""
    text = output_of(sys.executable, PYTHON_SAMPLE, DIGITS)
    probabilities = [float(line.split()[1]) for line in text.splitlines()]
    assert probabilities[7] > 0.9
    return text


def make_package(kind: str, folder: Path, pattern: str) -> Path:
    output_of(ROOT / "dev", "dist", kind, "local", env={"DIST_DIR": folder})
    (package,) = folder.glob(pattern)
    return package


def install(folder: Path, *arguments: str | Path, env: dict[str, str | Path] | None = None) -> Path:
    """The folder of programs of a new environment, after one `pip install`."""
    output_of(sys.executable, "-m", "venv", folder / "venv", env=WITHOUT_BUILD)
    programs = folder / "venv" / "bin"
    output_of(programs / "pip", "install", *arguments, env=WITHOUT_BUILD | (env or {}))
    return programs


def run_python_sample(programs: Path) -> str:
    return output_of(programs / "python", PYTHON_SAMPLE, DIGITS, env=WITHOUT_BUILD)


def build_sample(source: str, prefix: str | Path, folder: Path) -> Path:
    return build_client(SAMPLES / source, prefix, folder / "sample", *STRICT)


@pytest.mark.parametrize("source", ["c/read_digit.c", "cpp/read_digit.cpp"])
def test_native_samples(source, expected, tmp_path):
    assert output_of(build_sample(source, onnxjit.get_prefix(), tmp_path), DIGITS) == expected


@pytest.fixture(scope="module")
def wheel(tmp_path_factory) -> Path:
    return make_package("wheel", tmp_path_factory.mktemp("wheel"), "onnxjit-*-manylinux*.whl")


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory) -> Path:
    return install(tmp_path_factory.mktemp("python"), wheel)


def test_wheel(wheel, programs, expected, tmp_path):
    assert wheel.stat().st_size <= LARGEST_WHEEL
    metadata = "onnxjit/ort/_switch/metadata/onnxruntime.egg-info/PKG-INFO"
    assert {"onnxjit/py.typed", "onnxjit/_native.pyi", metadata} <= set(
        zipfile.ZipFile(wheel).namelist()
    )

    assert run_python_sample(programs) == expected
    assert "float32[1, 10]" in output_of(programs / "onnxjit", "run", DIGITS, env=WITHOUT_BUILD)

    (prefix,) = programs.parent.glob("lib/python*/site-packages/onnxjit")
    for library in prefix.glob("lib/lib*.so*"):
        assert all(name.startswith("oj_") for name in exported_symbols(library))
    assert output_of(build_sample("c/read_digit.c", prefix, tmp_path), DIGITS) == expected


def test_the_container_steps(wheel, tmp_path):
    prefix = tmp_path / "local"
    output_of(ROOT / "tools" / "container.sh", "install", wheel, prefix, env=WITHOUT_BUILD)
    assert all((prefix / path).is_file() for path in ZDLC_FILES)

    shutil.copy(DIGITS, tmp_path)
    for flags in (["--EmitJNI", "--mtriple=s390x-ibm-loz", "--mcpu=z16"], ["--EmitLib"]):
        output_of(prefix / "bin" / "zdlc", *flags, DIGITS.name, cwd=tmp_path, env=WITHOUT_BUILD)
    assert (tmp_path / "digits.jar").exists()
    program = (
        "import PyCompile, PyCompileAndRuntime, PyRuntime;"
        "print(PyRuntime.OMExecutionSession('digits.so').entry_points())"
    )
    python = prefix / "libexec" / "onnxjit" / "bin" / "python"
    assert "_digits" in output_of(python, "-c", program, cwd=tmp_path, env=WITHOUT_BUILD)


@pytest.fixture(scope="module")
def jar(tmp_path_factory) -> Path:
    return make_package("jar", tmp_path_factory.mktemp("jar"), f"onnxjit-{onnxjit.__version__}.jar")


@pytest.fixture(scope="module")
def fat_jar(jar, tmp_path_factory) -> Path:
    """The Java sample, built as a new Maven project."""
    project = shutil.copytree(SAMPLES / "java", tmp_path_factory.mktemp("java") / "project")
    # Not the user's own repository, which this jar would stay in.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    maven = (*MAVEN, f"-Dmaven.repo.local={cache}/onnxjit-dev/maven")
    installer = "org.apache.maven.plugins:maven-install-plugin:3.1.3:install-file"
    for file in (jar, jar.with_name(jar.name.replace("onnxjit", "onnxjit-onnxruntime"))):
        output_of(*maven, installer, f"-Dfile={file}", cwd=jar.parent)
    output_of(*maven, "package", cwd=project)
    return project / "target" / "read-digit.jar"


@pytest.mark.usefixtures("jar")
def test_java_interface(small_models, tmp_path):
    reports = BUILD / "java" / "surefire-reports"
    shutil.rmtree(reports, ignore_errors=True)
    properties = (f"-Donnxjit.test.models={small_models}", f"-Donnxjit.native.dir={tmp_path}")
    output = output_of(*MAVEN, "test", *properties, cwd=ROOT / "bindings" / "java")
    assert list(reports.glob("TEST-*.xml"))
    # What -Xcheck:jni prints lands in one or the other.
    assert "WARNING" not in output + "".join(map(Path.read_text, reports.glob("*.dumpstream")))


def test_jar_unpacks_once_where_it_is_told(fat_jar, expected, tmp_path):
    command = ("java", "-Xcheck:jni", f"-Donnxjit.native.dir={tmp_path}", "-jar", fat_jar, DIGITS)
    assert output_of(*command) == expected
    (library,) = tmp_path.glob("*/libonnxjit.so")
    first = library.stat().st_ino
    assert output_of(*command) == expected
    assert library.stat().st_ino == first

    for damaged in (bytes(library.stat().st_size), b"cut short"):
        library.write_bytes(damaged)
        assert output_of(*command) == expected

    library.parent.chmod(0o777)
    with pytest.raises(AssertionError, match="can be written by other users"):
        output_of(*command)


@pytest.mark.usefixtures("fat_jar")
def test_one_maven_dependency_switches_from_onnx_runtime(tmp_path):
    ours = f"org.onnxjit:onnxjit-onnxruntime:{onnxjit.__version__}"
    class_path = resolve(tmp_path, ours, f"{JAVA_INTERFACE}:1.29.0")
    onnx.save(embedder(), model := tmp_path / "embedder.onnx")
    real = CLIENTS["java-1.29"]()
    switched = ["java", f"-Donnxjit.native.dir={tmp_path}", "-cp", class_path, real[-1]]
    assert_switches(real, switched, model, tmp_path)


def test_the_wheel_switches_other_programs(programs, tmp_path):
    onnx.save(embedder(), model := tmp_path / "embedder.onnx")
    real = CLIENTS["java-1.29"]()
    launcher = ["env", "PYTHONPATH=", programs / "python", "-m", "onnxjit.ort", "exec"]
    assert_switches(real, [*launcher, *real], model, tmp_path)
    assert list(programs.parent.rglob("lib/onnxruntime/capi/libonnxruntime.so.1"))


def test_jar_needs_no_home(fat_jar, expected, tmp_path):
    command = ("java", f"-Djava.io.tmpdir={tmp_path}", "-jar", fat_jar, DIGITS)
    assert output_of(*command, env={"XDG_CACHE_HOME": os.devnull}) == expected
    assert list(tmp_path.glob("*/libonnxjit.so"))


def test_the_languages_share_one_cache_entry(programs, fat_jar, tmp_path):
    cache = {**WITHOUT_BUILD, "ONNXJIT_CACHE_DIR": tmp_path / "cache"}

    def entries_after(*command: str | Path) -> dict[Path, int]:
        output_of(*command, DIGITS, env=cache)
        return {entry: entry.stat().st_ino for entry in tmp_path.rglob("*.ojentry")}

    first = entries_after(programs / "python", PYTHON_SAMPLE)
    assert len(first) == 1
    assert entries_after("java", f"-Donnxjit.native.dir={tmp_path}", "-jar", fat_jar) == first
    for source in ("c/read_digit.c", "cpp/read_digit.cpp"):
        assert entries_after(build_sample(source, onnxjit.get_prefix(), tmp_path)) == first


@pytest.mark.full
def test_archive(expected, tmp_path):
    with tarfile.open(make_package("archive", tmp_path, "*.tar.gz")) as archive:
        archive.extractall(tmp_path / "unpacked", filter="data")
    (prefix,) = (tmp_path / "unpacked").iterdir()
    assert all((prefix / path).is_file() for path in ZDLC_FILES)

    output_of(
        "cmake", "-S", SAMPLES / "cpp", "-B", tmp_path / "cpp", f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    output_of("cmake", "--build", tmp_path / "cpp")
    assert output_of(tmp_path / "cpp" / "read_digit", DIGITS) == expected

    search = {"PKG_CONFIG_PATH": prefix / "lib" / "pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    flags = output_of("pkg-config", "--cflags", "--libs", "onnxjit", env=search).split()
    output_of("cc", SAMPLES / "c" / "read_digit.c", *flags, "-o", tmp_path / "c")
    assert output_of(tmp_path / "c", DIGITS, env=search) == expected


@pytest.mark.full
def test_sdist(expected, tmp_path):
    sdist = make_package("sdist", tmp_path, "*.tar.gz")
    # Laid out like the checkout, so that the compiler's cache serves it.
    cached = {"TMPDIR": tmp_path, "CCACHE_BASEDIR": tmp_path}
    programs = install(tmp_path, sdist, "--config-settings=build-dir=build", env=cached)
    assert run_python_sample(programs) == expected


@pytest.mark.full
def test_install_from_git_with_the_systems_compiler(expected, tmp_path, monkeypatch):
    for setting in ("CC", "CXX", "CMAKE_CXX_COMPILER_LAUNCHER"):
        monkeypatch.delenv(setting, raising=False)
    assert run_python_sample(install(tmp_path, f"git+{ROOT.as_uri()}")) == expected
