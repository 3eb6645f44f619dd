# Puts stripped copies of `runtime` and `glue` in `folder`, with what NativeLibrary.java reads.

file(MAKE_DIRECTORY ${folder})
foreach(library ${runtime} ${glue})
  cmake_path(GET library FILENAME name)
  execute_process(COMMAND ${strip} -o ${folder}/${name} ${library} COMMAND_ERROR_IS_FATAL ANY)
endforeach()

file(SIZE ${folder}/libonnxjit.so size)
file(SHA256 ${folder}/libonnxjit.so digest)
string(SUBSTRING ${digest} 0 32 digest)
file(WRITE ${folder}/runtime.properties "digest=${digest}\nsize=${size}\n")
