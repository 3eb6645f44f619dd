option(ONNXJIT_BUILD_PYTHON "Build the Python package" ON)
option(ONNXJIT_BUILD_JAVA "Build the Java package's native part, if there is a JDK" ON)

# Makes a shared library export the symbols in a version script, and nothing that it links.
function(onnxjit_export_only target script)
  cmake_path(ABSOLUTE_PATH script)
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:--exclude-libs,ALL
                                        LINKER:--gc-sections,--as-needed)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${script})
endfunction()

add_subdirectory(c)
add_subdirectory(onnxruntime)
if(ONNXJIT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(ONNXJIT_BUILD_JAVA AND ONNXJIT_JAVAC)
  add_subdirectory(java)
endif()
