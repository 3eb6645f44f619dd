option(ONNXJIT_BUILD_PYTHON "Build the Python package" ON)
option(ONNXJIT_BUILD_JAVA "Build the Java package's native part, if there is a JDK" ON)

add_subdirectory(c)
if(ONNXJIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
