cmake_minimum_required(VERSION 3.25)
project(onnxjit VERSION 0.1.0 LANGUAGES C CXX)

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
add_compile_options(-ffunction-sections -fdata-sections)

include(cmake/dependencies.cmake)

option(ONNXJIT_WERROR "Treat warnings as errors" OFF)

add_library(onnxjit_settings INTERFACE)
target_include_directories(onnxjit_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(onnxjit_settings INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                                                  -ffp-contract=off $<$<BOOL:${ONNXJIT_WERROR}>:-Werror>)
target_link_libraries(onnxjit_settings INTERFACE onnxjit_fmt Threads::Threads)

# Defines the static library `onnxjit_<name>` from all the sources under some folders.
function(onnxjit_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "FOLDERS;USES;PRIVATE")
  list(TRANSFORM layer_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer_FOLDERS})
  add_library(onnxjit_${name} STATIC ${sources})
  target_link_libraries(onnxjit_${name} PUBLIC onnxjit_settings ${layer_USES} PRIVATE ${layer_PRIVATE})
endfunction()

# Writes the header that lists the files of a folder, each of which is a family with a table.
function(onnxjit_list_families target folder header)
  file(GLOB families CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(TRANSFORM families REPLACE ".*/(.*)[.]cpp" "ONNXJIT_FAMILY(\\1)\n")
  string(JOIN "" text ${families})
  file(CONFIGURE OUTPUT generated/${header} CONTENT "${text}")
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

onnxjit_layer(runtime FOLDERS core/base core/os core/runtime
              PRIVATE onnxjit_re2 onnxjit_cereal onnxjit_rapidjson onnxjit_xxhash)
onnxjit_list_families(onnxjit_runtime core/runtime/routines routine_families.inc)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(core/base/digest_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()

include(cmake/compat.cmake)

onnxjit_layer(core FOLDERS core/config core/target core/ir core/interpreter core/onnx core/passes
                           core/lower core/schedule core/compile core/cache core/source core/session
              USES onnxjit_compat
              PRIVATE onnxjit_onnx onnxjit_json onnxjit_pcre2 onnxjit_cereal)
file(GLOB export_sources CONFIGURE_DEPENDS core/export/*.cpp)
target_sources(onnxjit_core PRIVATE ${export_sources})
onnxjit_list_families(onnxjit_core core/onnx/ops operator_families.inc)
onnxjit_write_codebooks(gguf_codebooks.inc)

onnxjit_layer(jit FOLDERS jit USES onnxjit_core PRIVATE onnxjit_llvm)

add_subdirectory(bindings)
add_subdirectory(tests/bindings)
add_subdirectory(tests/unit)
add_subdirectory(tests/fuzz)

include(cmake/sanitize.cmake)
