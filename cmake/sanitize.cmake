# Instruments a build for ./dev sanitize and ./dev fuzz. ONNX and LLVM stay as they are.

set(ONNXJIT_SANITIZE "" CACHE STRING "Instrument the build: address (with UBSan) or thread")
if(NOT ONNXJIT_SANITIZE)
  return()
elseif(ONNXJIT_SANITIZE STREQUAL address)
  # The two checks that are left out compare types across libraries, which hide theirs.
  set(checks -fsanitize=address,undefined -fno-sanitize=vptr,function)
  set(extras -fsanitize=fuzzer-no-link -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
elseif(ONNXJIT_SANITIZE STREQUAL thread)
  set(checks -fsanitize=thread)
else()
  message(FATAL_ERROR "ONNXJIT_SANITIZE is address or thread, not ${ONNXJIT_SANITIZE}")
endif()

target_compile_options(onnxjit_settings INTERFACE ${checks} ${extras} -O1 -gline-tables-only)

# The runtime is a shared library, so that a Python that is not instrumented can preload it.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET runtime PARENT_PATH runtime_folder)
target_link_options(onnxjit_settings INTERFACE ${checks} -shared-libsan LINKER:-rpath,${runtime_folder})
