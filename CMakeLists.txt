cmake_minimum_required(VERSION 3.25)
project(onnxjit VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# `char` is signed everywhere, as on x86, where the code is tested most.
add_compile_options(-ffunction-sections -fdata-sections -fsigned-char)

include(cmake/precompile.cmake)
include(cmake/dependencies.cmake)

option(ONNXJIT_WERROR "Treat warnings as errors" OFF)

add_library(onnxjit_settings INTERFACE)
target_include_directories(onnxjit_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(onnxjit_settings INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                                                  -ffp-contract=off $<$<BOOL:${ONNXJIT_WERROR}>:-Werror>)
target_link_libraries(onnxjit_settings INTERFACE onnxjit_fmt Threads::Threads)

# Defines the static library `onnxjit_<name>` from all the sources under some folders. HEADERS are
# those that nearly all of them include.
function(onnxjit_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "FOLDERS;HEADERS;USES;PRIVATE")
  list(TRANSFORM layer_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer_FOLDERS})
  add_library(onnxjit_${name} STATIC ${sources})
  target_link_libraries(onnxjit_${name} PUBLIC onnxjit_settings ${layer_USES} PRIVATE ${layer_PRIVATE})
  onnxjit_precompile(onnxjit_${name} ${layer_HEADERS})
endfunction()

# Writes the header that lists the files of a folder, each of which is a family with a table.
function(onnxjit_list_families target folder header)
  file(GLOB families CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(TRANSFORM families REPLACE ".*/(.*)[.]cpp" "ONNXJIT_FAMILY(\\1)\n")
  string(JOIN "" text ${families})
  file(CONFIGURE OUTPUT generated/${header} CONTENT "${text}")
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

onnxjit_layer(runtime FOLDERS core/base core/os core/runtime HEADERS core/base/datum.h
              PRIVATE onnxjit_re2 onnxjit_cereal onnxjit_rapidjson onnxjit_xxhash)
onnxjit_list_families(onnxjit_runtime core/runtime/routines routine_families.inc)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(core/base/digest_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2
                                                                   SKIP_PRECOMPILE_HEADERS ON)
endif()

include(cmake/compat.cmake)

onnxjit_layer(ir FOLDERS core/config core/target core/ir core/interpreter HEADERS core/ir/value.h
              USES onnxjit_compat PRIVATE onnxjit_cereal onnxjit_json onnxjit_pcre2)

onnxjit_layer(import FOLDERS core/onnx HEADERS core/onnx/build/node.h onnx/onnx_pb.h
              USES onnxjit_ir PRIVATE onnxjit_onnx)
onnxjit_list_families(onnxjit_import core/onnx/ops operator_families.inc)
onnxjit_write_codebooks(gguf_codebooks.inc)
# The importer is mostly calls of the IR's constructors, which gain nothing from inlining.
target_compile_options(onnxjit_import PRIVATE $<$<CONFIG:Release>:-Os>)

onnxjit_layer(core FOLDERS core/passes core/lower core/schedule core/compile core/cache core/source
                           core/session core/generation core/tuner
              HEADERS core/ir/graph.h core/ir/traverse.h core/runtime/artifact.h
              USES onnxjit_import PRIVATE onnxjit_cereal onnxjit_json)
file(GLOB export_sources CONFIGURE_DEPENDS core/export/*.cpp)
target_sources(onnxjit_core PRIVATE ${export_sources})

onnxjit_layer(jit FOLDERS jit HEADERS core/ir/kernel.h llvm/IR/IRBuilder.h
              USES onnxjit_core PRIVATE onnxjit_llvm)

add_subdirectory(bindings)
add_subdirectory(tests/bindings)
add_subdirectory(tests/unit)
add_subdirectory(tests/fuzz)

include(cmake/sanitize.cmake)
