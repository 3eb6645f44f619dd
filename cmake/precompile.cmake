# Parsing and instantiating the same headers is half of the time that a source takes to compile.

set(standard_headers algorithm array atomic chrono cmath filesystem functional map memory mutex
                     numeric optional ranges set span string unordered_map variant vector)

# CMake would also pass the header's absolute path, which keeps clones from sharing ccache's results.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

# Precompiles the standard library's headers for `target`, and those named as in an #include.
function(onnxjit_precompile target)
  set(headers ${standard_headers} ${ARGN})
  list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
  target_precompile_headers(${target} PRIVATE ${headers})

  # A precompiled header holds absolute paths, so no two build folders have the same. With
  # CCACHE_PCH_EXTSUM, ccache hashes this empty file in its place, beside the headers' own text.
  foreach(extension pch gch)
    file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.${extension}.sum CONTENT "")
  endforeach()
endfunction()
