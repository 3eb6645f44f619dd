# shellcheck shell=bash
# Installs what ./dev needs on Debian or Ubuntu. Nothing that it makes lies in the checkout.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/onnxjit-dev
VENV=$CACHE/venv
export JOBS=${JOBS:-$(nproc)}

LLVM_VERSIONS=(22 21 20 19)
BUILD_PACKAGES=(
  build-essential ccache cmake git ninja-build pkg-config python3-dev python3-venv
  doctest-dev libcereal-dev libfmt-dev libpcre2-dev libprotobuf-dev libre2-dev libxxhash-dev
  libzstd-dev nlohmann-json3-dev protobuf-compiler rapidjson-dev zlib1g-dev
)

say() { echo "dev: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

is_installed() {
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes "$@" >&2
}

update_package_lists() {
  [[ -n ${lists_are_fresh:-} ]] || apt_get update
  lists_are_fresh=yes
}

install_packages() {
  local package missing=()
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]} > 0)) || return 0
  say "installing missing system packages: ${missing[*]}"
  update_package_lists
  apt_get install --no-install-recommends "${missing[@]}"
}

# Sets LLVM to the newest version that is installed, or else to the newest that is offered.
choose_llvm() {
  command -v dpkg-query >/dev/null ||
    fail "this needs Debian or Ubuntu; elsewhere, build with CMake or pip as docs/c.md says"
  for LLVM in "${LLVM_VERSIONS[@]}"; do
    if is_installed "llvm-$LLVM-dev"; then return; fi
  done
  update_package_lists
  for LLVM in "${LLVM_VERSIONS[@]}"; do
    if [[ -n $(apt-cache madison "llvm-$LLVM-dev") ]]; then return; fi
  done
  fail "this system offers none of LLVM ${LLVM_VERSIONS[*]}"
}

# Runs `pip install` with a requirements file, unless the environment has seen this one before.
install_requirements() {
  local file=$1 stamp
  shift
  stamp=$VENV/installed-$(sha256sum <"$file" | cut -c -16)
  [[ ! -e $stamp ]] || return 0
  say "installing $file into $VENV"
  pip install --quiet --disable-pip-version-check --requirement "$file" "$@" >&2
  touch "$stamp"
}

set_up_python() {
  if ! "$VENV/bin/python" -c 'import pip' 2>/dev/null; then
    install_packages python3-dev python3-venv
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || fail "this needs Python 3.11"
    python3 -m venv --clear "$VENV"
  fi
  export PATH=$VENV/bin:$PATH
  install_requirements tools/requirements.txt
}

set_up_build() {
  choose_llvm
  install_packages "${BUILD_PACKAGES[@]}" "llvm-$LLVM-dev" "clang-$LLVM" "lld-$LLVM"
  set_up_python
  export CC=clang-$LLVM CXX=clang++-$LLVM
  # With paths relative to the checkout, every clone finds the others' objects.
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  # Without a pass of the preprocessor, and with precompiled headers: see cmake/precompile.cmake.
  export CCACHE_DEPEND=1 CCACHE_PCH_EXTSUM=1 CCACHE_SLOPPINESS=pch_defines,time_macros
}

set_up_java() {
  command -v javac >/dev/null || install_packages default-jdk-headless
  command -v mvn >/dev/null || install_packages maven
}

install_cross_compilers() {
  local architecture packages=()
  for architecture in aarch64 s390x; do
    [[ $architecture == "$(uname -m)" ]] || packages+=("g++-$architecture-linux-gnu")
  done
  install_packages "${packages[@]}"
}

set_up_zdlc_tests() {
  install_cross_compilers
  install_packages qemu-user valgrind
}

# An OpenCL driver that runs on the CPU, for the tests of that back end.
set_up_opencl() { install_packages ocl-icd-libopencl1 pocl-opencl-icd oclgrind; }

# What assembles OpenCL C for NVIDIA's GPUs without one.
set_up_ptxas() {
  install_packages "libclc-$LLVM"
  install_requirements tools/requirements-ptxas.txt
}

maven() {
  mvn --batch-mode -Dorg.slf4j.simpleLogger.defaultLogLevel=warn --file bindings/java/pom.xml "$@"
}

# The package carries llama.cpp's sources, and builds them for this CPU.
set_up_llama_cpp() {
  CC=gcc CXX=g++ CMAKE_BUILD_PARALLEL_LEVEL=$JOBS CMAKE_ARGS=-DLLAVA_BUILD=OFF \
    install_requirements tools/requirements-llama.txt
}

set_up_peers() {
  install_requirements tools/requirements-bench.txt
  # Its one dependency beside NumPy is what reports usage to its maker.
  install_requirements tools/requirements-openvino.txt --no-deps
  export ORT_DISABLE_TELEMETRY=1
}
