# Each *_fuzzer.cpp is a program for ./dev fuzz. Linting needs just their objects.

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
add_custom_target(onnxjit_fuzzers)
add_custom_target(onnxjit_fuzzer_objects)
foreach(source ${fuzzers})
  cmake_path(GET source STEM name)
  add_library(${name}_objects OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name}_objects PUBLIC onnxjit_core)
  add_executable(${name} EXCLUDE_FROM_ALL)
  target_link_libraries(${name} PRIVATE ${name}_objects)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(onnxjit_fuzzer_objects ${name}_objects)
  add_dependencies(onnxjit_fuzzers ${name})
endforeach()

target_sources(model_fuzzer_objects PRIVATE model_mutator.cpp)
target_link_libraries(model_fuzzer_objects PUBLIC onnxjit_jit onnxjit_onnx)
