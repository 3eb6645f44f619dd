# The Python package: installed into a wheel, or else importable from python/ in the build tree.

# The module may be for another Python than the one that runs the build.
set(ONNXJIT_PYTHON_HEADERS "" CACHE PATH "The folder of that Python's Python.h")
set(ONNXJIT_PYTHON_ABI "" CACHE STRING "Its SOABI, such as cpython-312-x86_64-linux-gnu")
if(NOT ONNXJIT_PYTHON_HEADERS)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  set(ONNXJIT_PYTHON_HEADERS ${Python_INCLUDE_DIRS})
  set(ONNXJIT_PYTHON_ABI ${Python_SOABI})
endif()
if(ONNXJIT_PYTHON_ABI MATCHES "^cpython-[0-9]+t")
  message(FATAL_ERROR "onnxjit does not support free-threaded Python. Use a Python with the GIL: "
                      "a run releases it, so threads still run models in parallel.")
endif()

execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_include())"
                OUTPUT_VARIABLE pybind11_headers OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${pybind11_headers}/pybind11/native_enum.h")
  message(FATAL_ERROR "pybind11 3 was not found. Install it with:\n"
                      "  ${Python_EXECUTABLE} -m pip install 'pybind11>=3'")
endif()

set(package ${PROJECT_BINARY_DIR}/python/onnxjit)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(onnxjit_module MODULE ${sources})
target_include_directories(onnxjit_module SYSTEM PRIVATE ${pybind11_headers} ${ONNXJIT_PYTHON_HEADERS})
onnxjit_precompile(onnxjit_module onnxjit.hpp pybind11/numpy.h pybind11/pybind11.h)
target_link_libraries(onnxjit_module PRIVATE onnxjit::onnxjit onnxjit_settings)
# A RUNPATH would hide the interpreter's own RPATH. Under conda the system's older libstdc++ would
# then be loaded, and the packages that are imported after this one would fail with it.
target_link_options(onnxjit_module PRIVATE LINKER:--disable-new-dtags)
onnxjit_export_only(onnxjit_module native/exports.map)
set_target_properties(onnxjit_module PROPERTIES OUTPUT_NAME _native.${ONNXJIT_PYTHON_ABI} PREFIX ""
                      INSTALL_RPATH $ORIGIN/lib LIBRARY_OUTPUT_DIRECTORY ${package})

add_custom_target(onnxjit_python)
add_dependencies(onnxjit_python onnxjit_module onnxjit_zdlc onnxjit_onnxruntime onnxjit_redirect)

if(SKBUILD)
  install(FILES ${compat_modules} DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT python)
  install(TARGETS onnxjit_module LIBRARY DESTINATION . COMPONENT python)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/cli DESTINATION . COMPONENT python
          FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
  return()
endif()

# Links, so that an edit to a Python file needs no build.
function(onnxjit_link_into folder)
  file(MAKE_DIRECTORY ${folder})
  foreach(entry ${ARGN})
    cmake_path(GET entry FILENAME name)
    file(CREATE_LINK ${entry} ${folder}/${name} SYMBOLIC)
  endforeach()
endfunction()

file(GLOB entries CONFIGURE_DEPENDS onnxjit/[a-z]* onnxjit/_[a-z]* onnxjit/*.py)
list(REMOVE_DUPLICATES entries)
onnxjit_link_into(${package} ${entries} ${PROJECT_SOURCE_DIR}/cli ${PROJECT_BINARY_DIR}/include
                  ${PROJECT_BINARY_DIR}/lib)
onnxjit_link_into(${PROJECT_BINARY_DIR}/python ${compat_modules})
file(GLOB headers ${PROJECT_SOURCE_DIR}/bindings/c/include/* ${compat_headers}/*)
onnxjit_link_into(${PROJECT_BINARY_DIR}/include ${headers})

# What pip would add: the commands, and the version for importlib.metadata.
function(onnxjit_command name module)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/bin/${name} @ONLY CONTENT [[#!/bin/sh
PYTHONPATH='@PROJECT_BINARY_DIR@/python' exec '@Python_EXECUTABLE@' -m @module@ "$@"
]])
  file(CHMOD ${PROJECT_BINARY_DIR}/bin/${name} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endfunction()

onnxjit_command(onnxjit onnxjit)
onnxjit_command(zdlc onnxjit.cli.zdlc)
onnxjit_command(onnx-mlir onnxjit.cli.zdlc)
file(CONFIGURE OUTPUT ${package}-${PROJECT_VERSION}.dist-info/METADATA
     CONTENT "Metadata-Version: 2.1\nName: onnxjit\nVersion: ${PROJECT_VERSION}\n")
