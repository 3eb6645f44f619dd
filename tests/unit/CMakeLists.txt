find_path(ONNXJIT_DOCTEST_DIR doctest/doctest.h)
if(NOT ONNXJIT_DOCTEST_DIR)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(onnxjit_unit_tests ${sources})
target_link_libraries(onnxjit_unit_tests PRIVATE onnxjit_jit)
set_target_properties(onnxjit_unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
