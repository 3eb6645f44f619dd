# Builds with Clang for x86-64 systems with glibc 2.28 and the libstdc++ of GCC 8. ONNXJIT_SYSROOT is
# the environment that tools/platforms.sh makes.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ONNXJIT_SYSROOT)
set(CMAKE_SYSROOT ${ONNXJIT_SYSROOT}/x86_64-conda-linux-gnu/sysroot)
set(CMAKE_PREFIX_PATH ${ONNXJIT_SYSROOT})
set(LLVM_CONFIG ${ONNXJIT_SYSROOT}/bin/llvm-config CACHE FILEPATH "")
set(ONNXJIT_LIBRARY_PATH ${ONNXJIT_SYSROOT}/lib)
set(CMAKE_SKIP_BUILD_RPATH ON)

# The headers are those of the GCC that built LLVM. The linker takes from the old shared libstdc++
# all that it has, and the rest from the new static one.
file(GLOB gcc ${ONNXJIT_SYSROOT}/lib/gcc/x86_64-conda-linux-gnu/*)
set(ONNXJIT_OLD_LIBSTDCXX ${ONNXJIT_SYSROOT}/old/lib/libstdc++.so.6)
set(ONNXJIT_NEW_LIBSTDCXX ${gcc}/libstdc++.a)
file(CONFIGURE OUTPUT ${ONNXJIT_SYSROOT}/link/libstdc++.so
     CONTENT "INPUT(${ONNXJIT_OLD_LIBSTDCXX} ${ONNXJIT_NEW_LIBSTDCXX})\n")

set(CMAKE_C_FLAGS_INIT --gcc-install-dir=${gcc})
set(CMAKE_CXX_FLAGS_INIT --gcc-install-dir=${gcc})
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -L${ONNXJIT_SYSROOT}/link)
endforeach()
