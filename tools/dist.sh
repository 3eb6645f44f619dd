# shellcheck shell=bash
# ./dev dist, a function for each package.

OUT=${DIST_DIR:-$PWD/dist}
mkdir -p "$OUT"

version() { sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build/CMakeCache.txt; }

# Sets $scratch to a folder that is removed when this package's subshell ends.
make_scratch() {
  scratch=$(mktemp --directory)
  trap 'rm -rf "$scratch"' EXIT
}

dist_wheel() {
  set_up_build
  set_up_java
  make_scratch
  # A folder as deep as build/ gives the compiler the same command lines, and so hits its cache.
  CMAKE_BUILD_PARALLEL_LEVEL=$JOBS python -m build --wheel --no-isolation --outdir "$scratch" \
    --config-setting build-dir=build-wheel >&2
  auditwheel repair --wheel-dir "$OUT" "$scratch"/*.whl
}

dist_sdist() {
  set_up_python
  python -m build --sdist --no-isolation --outdir "$OUT" >&2
}

dist_jar() {
  set_up_java
  build onnxjit_java
  maven package source:jar-no-fork javadoc:jar -Dmaven.test.skip
  cp build/java/onnxjit-"$(version)"{,-sources,-javadoc}.jar "$OUT"
  jar --create --file "$OUT/onnxjit-onnxruntime-$(version).jar" -C build/java/onnxruntime .
}

dist_archive() {
  set_up_java
  build onnxjit_python onnxjit_cross
  make_scratch
  local name
  name=onnxjit-$(version)-linux-$(uname -m)
  cmake --install build --component c --strip --prefix "$scratch/$name" >/dev/null
  cmake --install build --component zdlc --prefix "$scratch/$name" >/dev/null
  tar --create --gzip --owner 0 --group 0 --file "$OUT/$name.tar.gz" --directory "$scratch" "$name"
}
