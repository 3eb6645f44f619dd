# Each *_fuzzer.cpp is a program for ./dev fuzz. Other builds only describe them to the linter.

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
add_custom_target(onnxjit_fuzzers)
foreach(source ${fuzzers})
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE onnxjit_core)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(onnxjit_fuzzers ${name})
endforeach()

target_sources(model_fuzzer PRIVATE model_mutator.cpp)
target_link_libraries(model_fuzzer PRIVATE onnxjit_jit onnxjit_onnx)
