# Built as a user would: C++17, and nothing but the public headers and the shared library.

find_path(ONNXJIT_DOCTEST_DIR doctest/doctest.h)
if(NOT ONNXJIT_DOCTEST_DIR)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_executable(onnxjit_binding_tests ${sources})
target_link_libraries(onnxjit_binding_tests PRIVATE onnxjit::onnxjit onnxjit_settings)
set_target_properties(onnxjit_binding_tests PROPERTIES CXX_STANDARD 17)
