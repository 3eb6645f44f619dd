#!/usr/bin/env bash
# The steps of the Dockerfile: `build` makes the wheel, and `install WHEEL PREFIX` lays it out.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/..

# shellcheck source=tools/setup.sh
source "$root/tools/setup.sh"

install_wheel() {
  local wheel=$1 prefix=$2 environment=$2/libexec/onnxjit runtime
  install_packages python3-venv g++
  python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --no-cache-dir "$wheel"
  mkdir -p "$prefix/bin"
  ln -sf "$environment"/bin/{zdlc,onnx-mlir,onnxjit} "$prefix/bin"
  runtime=$("$prefix/bin/zdlc" --print-runtime-dir)
  cp -r "$runtime"/{include,lib} "$prefix"
}

install_cross_compilers
case ${1:-} in
  build) "$root/dev" dist wheel local ;;
  install) install_wheel "${2:?which wheel?}" "${3:?under which prefix?}" ;;
  *) fail "usage: $0 build | install WHEEL PREFIX" ;;
esac
