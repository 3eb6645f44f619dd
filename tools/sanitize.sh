# shellcheck shell=bash
# ./dev sanitize and ./dev fuzz. Each sanitizer has a build of its own, in build-address or
# build-thread; the fuzzers are in the first.

# LLVM's inline allocators poison memory that its own, uninstrumented code then hands out again.
export ASAN_OPTIONS=allow_user_poisoning=0:allocator_may_return_null=1:detect_odr_violation=0
# To record the whole stack of each allocation takes most of the time, and gigabytes.
ASAN_OPTIONS+=:malloc_context_size=3
export LSAN_OPTIONS=suppressions=$PWD/tools/leaks.supp:print_suppressions=0
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export TSAN_OPTIONS=halt_on_error=1:suppressions=$PWD/tools/races.supp

build_instrumented() {
  local kind=$1
  shift
  set_up_build
  set_up_java
  install_packages "libclang-rt-$LLVM-dev"
  ASAN_SYMBOLIZER_PATH=$("llvm-config-$LLVM" --bindir)/llvm-symbolizer
  export ASAN_SYMBOLIZER_PATH
  cmake -S . -B "build-$kind" -G Ninja -DPython_EXECUTABLE="$VENV/bin/python" --log-level=WARNING \
    -DONNXJIT_SANITIZE="$kind" >/dev/null
  ninja -C "build-$kind" -j "$JOBS" "$@" >&2
}

run_native_tests() {
  local build=$PWD/build-$1
  set_up_opencl
  "$build/onnxjit_unit_tests"
  mkdir -p "$build/models"
  python -c 'import pathlib, sys, tests.bindings.small_models as m
m.write_all(pathlib.Path(sys.argv[1]))' "$build/models"
  (cd "$build/models" && ONNXJIT_CACHE_DIR=$build/cache "$build/tests/bindings/onnxjit_binding_tests")
}

# Python and Java are not instrumented, so the sanitizer's runtime is preloaded. Exported libraries
# are, so the compilers that link them are wrapped to add it.
run_python_tests() {
  local build=$PWD/build-$1 marks=$3 runtime compiler
  runtime=$("$CXX" -print-file-name="libclang_rt.$2-$(uname -m).so")
  set_up_zdlc_tests
  for compiler in gcc g++; do
    printf '#!/bin/sh\nexec %s "$@" %s\n' "$(command -v $compiler)" "$runtime" >"$build/bin/$compiler"
    chmod +x "$build/bin/$compiler"
  done
  LD_PRELOAD="$runtime libstdc++.so.6" ONNXJIT_TEST_BUILD=$build \
    pytest -o "pythonpath='$build/python' ." -m "$marks and not full" --capture=sys \
    --ignore tests/bindings/test_packages.py --numprocesses "$JOBS" --dist loadgroup
}

# Python itself leaks, so leaks are left to the native tests and the fuzzers.
sanitize_address() {
  build_instrumented address
  run_native_tests address
  ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 run_python_tests address asan "not unsanitized"
}

sanitize_thread() {
  build_instrumented thread
  run_native_tests thread
  run_python_tests thread tsan threaded
}

# What a fuzzer learns stays in its corpus, and an input that fails is written beside that.
fuzz() {
  local name=$1 corpus=$CACHE/corpus/$1
  shift
  if [[ ! -d $corpus ]]; then
    build onnxjit_python
    python -m tests.fuzz.seeds "$name" "$corpus"
  fi
  build_instrumented address "${name}_fuzzer"
  # libFuzzer puts libstdc++ before the sanitizer's runtime. Leaks are looked for at exit.
  ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
    "build-address/tests/fuzz/${name}_fuzzer" "$@" -max_total_time="${FUZZ_SECONDS:-600}" \
    -detect_leaks=0 -max_len=20000 -timeout=60 -rss_limit_mb=4096 -print_final_stats=1 \
    -artifact_prefix="$corpus-" "$corpus"
}

fuzz_model() { fuzz model; }

# An entry is read only by the build that wrote it, so the corpus is made afresh.
fuzz_cache() {
  rm -rf "$CACHE/corpus/cache"
  fuzz cache
}

fuzz_flags() { fuzz flags -close_fd_mask=2; }
fuzz_placement() { fuzz placement; }
