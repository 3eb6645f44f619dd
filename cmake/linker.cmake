# Links with lld where the compiler can: it takes in LLVM's archives several times faster.

include(CheckLinkerFlag)

string(REGEX MATCH "^[0-9]+" compiler_major ${CMAKE_CXX_COMPILER_VERSION})
check_linker_flag(CXX -fuse-ld=lld-${compiler_major} ONNXJIT_HAS_LLD)
if(ONNXJIT_HAS_LLD)
  add_link_options(-fuse-ld=lld-${compiler_major})
endif()
