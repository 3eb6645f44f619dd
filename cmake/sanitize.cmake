# Instruments a build for ./dev sanitize and ./dev fuzz. ONNX and LLVM stay as they are.

set(ONNXJIT_SANITIZE "" CACHE STRING "Instrument the build: address (with UBSan) or thread")
if(NOT ONNXJIT_SANITIZE)
  return()
endif()

# The runtime is a shared library, so that a Python that is not instrumented can preload it.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE sanitizer_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET sanitizer_runtime PARENT_PATH sanitizer_folder)
target_link_options(onnxjit_settings INTERFACE -shared-libsan LINKER:-rpath,${sanitizer_folder})

if(ONNXJIT_SANITIZE STREQUAL address)
  # The two checks that are left out compare types across libraries, which hide theirs.
  set(checks -fsanitize=address,undefined -fno-sanitize=vptr,function)
  target_compile_options(onnxjit_settings INTERFACE ${checks} -fsanitize=fuzzer-no-link -O1
                         -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(onnxjit_settings INTERFACE ${checks})
elseif(ONNXJIT_SANITIZE STREQUAL thread)
  # Only where threads share state.
  file(GLOB shared core/base/*.cpp core/runtime/*.cpp core/cache/*.cpp core/session/*.cpp
       bindings/c/*.cpp tests/unit/thread*.cpp tests/bindings/native/thread*.cpp)
  set_source_files_properties(${shared} DIRECTORY . bindings/c tests/unit tests/bindings
                              PROPERTIES COMPILE_OPTIONS "-fsanitize=thread;-O1;-gline-tables-only")
  target_link_options(onnxjit_settings INTERFACE -fsanitize=thread)
else()
  message(FATAL_ERROR "ONNXJIT_SANITIZE is address or thread, not ${ONNXJIT_SANITIZE}")
endif()
