# Built as a user would: C++17, and nothing but the public headers and the shared library.
set(CMAKE_CXX_STANDARD 17)

add_executable(onnxjit_cpp_sample ${PROJECT_SOURCE_DIR}/samples/cpp/read_digit.cpp)
target_link_libraries(onnxjit_cpp_sample PRIVATE onnxjit::onnxjit onnxjit_settings)

find_path(ONNXJIT_DOCTEST_DIR doctest/doctest.h)
if(NOT ONNXJIT_DOCTEST_DIR)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_executable(onnxjit_binding_tests ${sources})
target_link_libraries(onnxjit_binding_tests PRIVATE onnxjit::onnxjit onnxjit_settings)
