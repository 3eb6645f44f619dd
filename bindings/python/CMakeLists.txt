# The Python package: installed into a wheel, or else importable from python/ in the build tree.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE pybind11_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 3 CONFIG QUIET)
if(NOT pybind11_FOUND)
  message(FATAL_ERROR "pybind11 3 was not found. Install it with:\n"
                      "  ${Python_EXECUTABLE} -m pip install pybind11")
endif()

set(package ${PROJECT_BINARY_DIR}/python/onnxjit)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
pybind11_add_module(onnxjit_python NO_EXTRAS ${sources})
target_link_libraries(onnxjit_python PRIVATE onnxjit::onnxjit onnxjit_settings)
# A RUNPATH would hide the interpreter's own RPATH. Under conda the system's older libstdc++ would
# then be loaded, and the packages that are imported after this one would fail with it.
target_link_options(onnxjit_python PRIVATE LINKER:--disable-new-dtags)
onnxjit_export_only(onnxjit_python native/exports.map)
set_target_properties(onnxjit_python PROPERTIES OUTPUT_NAME _native INSTALL_RPATH $ORIGIN/lib
                                                LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(onnxjit_python onnxjit_zdlc onnxjit_onnxruntime onnxjit_redirect)

if(SKBUILD)
  install(FILES ${compat_modules} DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT python)
  install(TARGETS onnxjit_python LIBRARY DESTINATION . COMPONENT python)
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

file(GLOB entries CONFIGURE_DEPENDS onnxjit/[a-z]* onnxjit/*.py onnxjit/*.pyi)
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
