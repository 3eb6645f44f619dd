# Finds what the build needs, and says how to install what is missing.

function(onnxjit_require found what packages)
  if(NOT ${found})
    message(FATAL_ERROR "${what} was not found. On Debian or Ubuntu, install it with:\n"
                        "  sudo apt-get install ${packages}")
  endif()
endfunction()

# Defines `target` for a library that is used through its headers alone.
function(onnxjit_header_library target header package)
  find_path(${target}_include_dir ${header})
  onnxjit_require(${target}_include_dir ${header} ${package})
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${${target}_include_dir})
  target_compile_definitions(${target} INTERFACE ${ARGN})
endfunction()

find_package(Threads REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

onnxjit_header_library(onnxjit_fmt fmt/core.h libfmt-dev)
onnxjit_header_library(onnxjit_cereal cereal/cereal.hpp libcereal-dev)
onnxjit_header_library(onnxjit_json nlohmann/json.hpp nlohmann-json3-dev)
onnxjit_header_library(onnxjit_rapidjson rapidjson/encodedstream.h rapidjson-dev)
onnxjit_header_library(onnxjit_xxhash xxhash.h libxxhash-dev XXH_INLINE_ALL)

# Debian's static RE2 is not position-independent, so it cannot go into a shared library.
onnxjit_header_library(onnxjit_re2 re2/re2.h libre2-dev)
find_library(re2_library re2)
onnxjit_require(re2_library RE2 libre2-dev)
target_link_libraries(onnxjit_re2 INTERFACE ${re2_library})

onnxjit_header_library(onnxjit_pcre2 pcre2.h libpcre2-dev)
find_library(pcre2_library pcre2-8)
onnxjit_require(pcre2_library PCRE2 libpcre2-dev)
target_link_libraries(onnxjit_pcre2 INTERFACE ${pcre2_library})

include(cmake/linker.cmake)
include(cmake/onnx.cmake)
include(cmake/llvm.cmake)
include(cmake/jdk.cmake)
