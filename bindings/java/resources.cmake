# Fills `folder` with `glue`, the libraries that `build` installs, and NativeLibrary.java's index.

set(prefix ${build}/java/prefix)
file(REMOVE_RECURSE ${prefix} ${folder})
execute_process(COMMAND ${CMAKE_COMMAND} --install ${build} --component c --strip --prefix ${prefix}
                OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(GLOB libraries ${prefix}/lib/lib* ${prefix}/lib/onnxruntime/libonnxruntime.so.1)
file(COPY ${libraries} ${glue} DESTINATION ${folder})
file(COPY ${prefix}/share/doc/onnxjit/ DESTINATION ${build}/java/resources/META-INF)

foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  # Each JVM checks this as it starts, and SHA-256 would slow that down.
  execute_process(
    COMMAND ${python} -c "import sys, zlib; print(zlib.crc32(sys.stdin.buffer.read()), end='')"
    INPUT_FILE ${library} OUTPUT_VARIABLE checksum COMMAND_ERROR_IS_FATAL ANY)
  file(SHA256 ${library} digest)
  string(APPEND index "${name}=${checksum}\n")
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest ${digests})
string(SUBSTRING ${digest} 0 32 digest)
file(WRITE ${folder}/index.properties "digest=${digest}\n${index}")
