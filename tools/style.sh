# shellcheck shell=bash
# ./dev lint and ./dev format, a function for each language.

# Prints the files, committed or new, that match any of some patterns.
sources() {
  local file
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

clang_format() {
  choose_llvm
  install_packages "clang-format-$LLVM"
  sources '*.c' '*.cpp' '*.h' '*.hpp' | xargs "clang-format-$LLVM" "$@"
}

format_cpp() { clang_format -i; }

lint_cpp() {
  clang_format --dry-run --Werror
  install_packages "clang-tidy-$LLVM"
  set_up_java
  build all onnxjit_fuzzer_objects
  python tools/tidy.py --program "clang-tidy-$LLVM" --cache "$CACHE/tidy" --jobs "$JOBS"
}

format_python() {
  set_up_python
  ruff check --quiet --select I --fix
  ruff format --quiet
}

lint_python() {
  set_up_python
  ruff format --quiet --check
  ruff check --quiet
  mypy --cache-dir "$CACHE/mypy"
}

format_java() {
  set_up_java
  maven fmt:format
}

lint_java() {
  set_up_java
  maven fmt:check checkstyle:check test-compile
}

format_shell() { :; }

lint_shell() {
  set_up_python
  shellcheck --external-sources --check-sourced dev .ci/run tools/container.sh
}
