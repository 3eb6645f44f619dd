# Defines the target `onnxjit_llvm`: the static LLVM components that the JIT uses.

find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19 llvm-config)
onnxjit_require(LLVM_CONFIG "LLVM 19 or newer" llvm-22-dev)

function(llvm_query result)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE text
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(words UNIX_COMMAND "${text}")
  set(${result} ${words} PARENT_SCOPE)
endfunction()

llvm_query(llvm_version --version)
if(llvm_version VERSION_GREATER_EQUAL 19)
  set(llvm_is_new_enough ON)
endif()
onnxjit_require(llvm_is_new_enough "LLVM 19 or newer" llvm-22-dev)

llvm_query(llvm_include_dir --includedir)
llvm_query(llvm_archives --link-static --libfiles orcjit jitlink instcombine scalaropts passes
           x86codegen x86desc x86info aarch64codegen aarch64desc aarch64info
           systemzcodegen systemzdesc systemzinfo)

find_library(zlib_library z)
onnxjit_require(zlib_library zlib zlib1g-dev)
find_library(zstd_library zstd)
onnxjit_require(zstd_library zstd libzstd-dev)

add_library(onnxjit_llvm INTERFACE)
target_include_directories(onnxjit_llvm SYSTEM INTERFACE ${llvm_include_dir})
target_link_libraries(onnxjit_llvm INTERFACE ${llvm_archives} ${zlib_library} ${zstd_library}
                                             ${CMAKE_DL_LIBS} Threads::Threads)
