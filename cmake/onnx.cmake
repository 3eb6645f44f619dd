# Defines the target `onnxjit_onnx`: ONNX's C++ library (schemas, function bodies, text parser).
#
# Distributions ship an ONNX that is too old, and the official wheel carries the C++ sources, so
# unless a new enough package is installed they are compiled from the wheel.

set(ONNXJIT_ONNX_VERSION 1.24)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('onnx').submodule_search_locations[0])"
  OUTPUT_VARIABLE onnx_wheel_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE
  ERROR_QUIET)
if(NOT EXISTS "${onnx_wheel_dir}/defs/schema.cc")
  message(FATAL_ERROR "ONNX's C++ sources were not found. Install them with:\n"
                      "  ${Python_EXECUTABLE} -m pip install onnx==${ONNXJIT_ONNX_VERSION}.0")
endif()

# Writes the header with the codebooks of DequantizePacked, which ONNX's C++ library lacks.
function(onnxjit_write_codebooks header)
  set(script ${PROJECT_SOURCE_DIR}/cmake/gguf_codebooks.py)
  execute_process(
    COMMAND ${Python_EXECUTABLE} ${script} ${onnx_wheel_dir}/reference/ops/_gguf_codebooks.py
    OUTPUT_VARIABLE text
    COMMAND_ERROR_IS_FATAL ANY)
  file(CONFIGURE OUTPUT generated/${header} CONTENT "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
endfunction()

find_package(ONNX ${ONNXJIT_ONNX_VERSION} CONFIG QUIET)
if(ONNX_FOUND)
  add_library(onnxjit_onnx INTERFACE)
  target_link_libraries(onnxjit_onnx INTERFACE ONNX::onnx)
  return()
endif()

# Debian's static protobuf is not position-independent, so it cannot go into a shared library.
find_package(Protobuf QUIET)
onnxjit_require(Protobuf_FOUND "protobuf" "libprotobuf-dev protobuf-compiler")
onnxjit_require(Protobuf_PROTOC_EXECUTABLE "protoc" "protobuf-compiler")

# A copy under the build tree keeps the compiler's command lines, and so its cache, independent of
# where pip put the wheel.
set(onnx_root ${CMAKE_BINARY_DIR}/onnx-src)
file(COPY ${onnx_wheel_dir} DESTINATION ${onnx_root}
     FILES_MATCHING PATTERN "*.h" PATTERN "*.cc" PATTERN "*.proto"
     PATTERN backend EXCLUDE PATTERN reference EXCLUDE PATTERN __pycache__ EXCLUDE)

set(onnx_generated)
foreach(proto onnx-ml onnx-data onnx-operators-ml)
  add_custom_command(
    OUTPUT ${onnx_root}/onnx/${proto}.pb.cc ${onnx_root}/onnx/${proto}.pb.h
    COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=lite:. onnx/${proto}.proto
    DEPENDS ${onnx_root}/onnx/${proto}.proto
    WORKING_DIRECTORY ${onnx_root})
  list(APPEND onnx_generated ${onnx_root}/onnx/${proto}.pb.cc)
endforeach()

# Nobody edits these sources, so each group is one translation unit, which halves their build.
function(onnxjit_unite_onnx group)
  list(TRANSFORM ARGN PREPEND ${onnx_root}/onnx/)
  file(GLOB sources RELATIVE ${onnx_root} ${ARGN})
  # The others have to see its specialisations as declarations alone.
  list(REMOVE_ITEM sources onnx/defs/tensor_proto_util.cc)
  list(TRANSFORM sources REPLACE "(.+)" "#include \"\\1\"\n")
  string(JOIN "" text ${sources})
  file(CONFIGURE OUTPUT ${onnx_root}/${group}.cc CONTENT "${text}")
  target_sources(onnxjit_onnx PRIVATE ${onnx_root}/${group}.cc)
  set_source_files_properties(${onnx_root}/${group}.cc PROPERTIES COMPILE_OPTIONS -O1)
endfunction()

add_library(onnxjit_onnx STATIC ${onnx_generated} ${onnx_root}/onnx/defs/tensor_proto_util.cc)
onnxjit_unite_onnx(operators defs/*/defs.cc defs/*/utils.cc)
onnxjit_unite_onnx(old_operators defs/*/old.cc)
onnxjit_unite_onnx(library defs/*.cc common/assertions.cc common/status.cc checker.cc
                   shape_inference/implementation.cc inliner/inliner.cc)
target_include_directories(onnxjit_onnx SYSTEM PUBLIC ${onnx_root})
target_compile_definitions(onnxjit_onnx PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO=1
                                               __ONNX_NO_DOC_STRINGS)
target_compile_options(onnxjit_onnx PRIVATE -w)
target_link_libraries(onnxjit_onnx PUBLIC protobuf::libprotobuf-lite)
# Nothing calls the part of the inliner that needs the version converter, which is left out.
target_link_options(onnxjit_onnx INTERFACE LINKER:--gc-sections)
