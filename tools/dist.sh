# shellcheck shell=bash
# ./dev dist, a function for each package. All packages of a platform share one build.

# shellcheck source=tools/platforms.sh
source tools/platforms.sh

OUT=${DIST_DIR:-$PWD/dist}
VERSION=$(sed -n 's/^project(onnxjit VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)

dist() {
  local word packages=() platforms=() jar_platforms
  for word; do
    case $word in
      x86_64 | aarch64 | s390x | local) platforms+=("$word") ;;
      *) packages+=("$word") ;;
    esac
  done
  jar_platforms=("${platforms[@]}")
  if ((${#platforms[@]} == 0)); then choose_platforms; fi
  mkdir -p "$OUT"
  for_each dist "wheel sdist jar archive" "${packages[@]}"
}

# This machine's architecture, and in the jar also the others that have been built.
choose_platforms() {
  local other
  platforms=(x86_64)
  if [[ $(uname -m) != x86_64 ]] || ! command -v micromamba >/dev/null; then
    say "building for this system's glibc and Python; glibc 2.28 takes x86_64 and micromamba"
    platforms=(local)
  fi
  jar_platforms=("${platforms[@]}")
  for other in aarch64 s390x; do
    if [[ -d build-$other && $other != "$(uname -m)" ]]; then jar_platforms+=("$other"); fi
  done
}

# Sets $scratch to a folder that is removed when this package's subshell ends.
make_scratch() {
  scratch=$(mktemp --directory)
  trap 'rm -rf "$scratch"' EXIT
}

# Builds some targets for a platform, in $folder.
build_for() {
  set_up_platform "$1"
  shift
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$VENV/bin/python" \
    -DONNXJIT_BUILD_PYTHON=OFF "${settings[@]/#/-D}" >&2
  ninja -C "$folder" -j "$JOBS" "$@" >&2
}

# Makes a wheel in $scratch with scikit-build-core's settings, and checks its floor on its way out.
make_wheel() {
  set -- "build-dir=$folder" cmake.define.ONNXJIT_BUILD_PYTHON=ON "${settings[@]/#/cmake.define.}" "$@"
  CMAKE_BUILD_PARALLEL_LEVEL=$JOBS python -m build --wheel --no-isolation --outdir "$scratch" \
    "${@/#/--config-setting=}" >&2
  auditwheel repair --plat "$policy" --only-plat --wheel-dir "$OUT" "$scratch"/*.whl
  rm "$scratch"/*.whl
}

dist_wheel() {
  local platform all_headers headers abi
  make_scratch
  for platform in "${platforms[@]}"; do
    set_up_platform "$platform"
    if [[ $platform == local ]]; then
      make_wheel
      continue
    fi
    all_headers=$(set -e && python_headers "$platform")
    while read -r headers; do
      abi=3${headers##*python3.}
      make_wheel "wheel.tags=cp$abi-cp$abi-linux_$platform" \
        "cmake.define.ONNXJIT_PYTHON_HEADERS=$headers" \
        "cmake.define.ONNXJIT_PYTHON_ABI=cpython-$abi-$platform-linux-gnu" </dev/null
    done <<<"$all_headers"
  done
}

dist_sdist() {
  set_up_python
  python -m build --sdist --no-isolation --outdir "$OUT" >&2
}

dist_jar() {
  local platform
  make_scratch
  for platform in "${jar_platforms[@]}"; do
    build_for "$platform" onnxjit_java
    cp -r "$folder"/java/{resources,onnxruntime} "$scratch"
  done
  maven package source:jar-no-fork javadoc:jar -Dmaven.test.skip -Donnxjit.target="$scratch/target" \
    -Donnxjit.resources="$scratch/resources"
  cp "$scratch/target/onnxjit-$VERSION"{,-sources,-javadoc}.jar "$OUT"
  jar --create --file "$OUT/onnxjit-onnxruntime-$VERSION.jar" -C "$scratch/onnxruntime" .
}

dist_archive() {
  local platform name
  make_scratch
  for platform in "${platforms[@]}"; do
    build_for "$platform" onnxjit onnxjit_onnxruntime onnxjit_redirect onnxjit_zdlc onnxjit_cross
    name=onnxjit-$VERSION-linux-${platform/local/$(uname -m)}
    cmake --install "$folder" --component c --strip --prefix "$scratch/$name" >/dev/null
    cmake --install "$folder" --component zdlc --prefix "$scratch/$name" >/dev/null
    tar --create --gzip --owner 0 --group 0 --file "$OUT/$name.tar.gz" --directory "$scratch" "$name"
  done
}
