# Builds with Clang for ONNXJIT_ARCHITECTURE. ONNXJIT_SYSROOT holds Debian's packages for it, as
# tools/platforms.sh unpacks them, and qemu runs its llvm-config and protoc.

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ONNXJIT_ARCHITECTURE ONNXJIT_SYSROOT)
set(triple ${ONNXJIT_ARCHITECTURE}-linux-gnu)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${ONNXJIT_ARCHITECTURE})
set(CMAKE_SYSROOT ${ONNXJIT_SYSROOT})
set(CMAKE_C_COMPILER_TARGET ${triple})
set(CMAKE_CXX_COMPILER_TARGET ${triple})
set(CMAKE_SKIP_BUILD_RPATH ON)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

# Sets `variable` to a script that runs a program of the sysroot.
function(onnxjit_emulate variable pattern)
  file(GLOB program ${ONNXJIT_SYSROOT}/${pattern})
  set(script ${ONNXJIT_SYSROOT}/emulated/${variable})
  file(CONFIGURE OUTPUT ${script} @ONLY CONTENT [[#!/bin/sh
exec qemu-@ONNXJIT_ARCHITECTURE@ -L '@ONNXJIT_SYSROOT@' '@program@' "$@"
]])
  file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  set(${variable} ${script} CACHE FILEPATH "")
endfunction()

onnxjit_emulate(LLVM_CONFIG usr/lib/llvm-*/bin/llvm-config)
onnxjit_emulate(Protobuf_PROTOC_EXECUTABLE usr/bin/protoc)
set(ONNXJIT_LIBRARY_PATH ${ONNXJIT_SYSROOT}/usr/lib/${triple})
