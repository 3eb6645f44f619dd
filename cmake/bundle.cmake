# Included at installation, to make libonnxjit.so stand alone.

# Puts private copies of the libraries that `library` needs beside it, apart from those that every
# Linux has. Their files and symbols are renamed, so that the host may have other versions of them.
# A sanitizer's runtime is left out too, since a process can have only one.
# They are sought in the folder `search`, if it is not empty, before the system's.
function(onnxjit_bundle library patchelf nm search)
  cmake_path(GET library PARENT_PATH folder)
  if(search)
    execute_process(COMMAND ${patchelf} --set-rpath ${search} ${library} COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${library} RESOLVED_DEPENDENCIES_VAR dependencies
       PRE_EXCLUDE_REGEXES "^ld[-6]" "^libclang_rt" "^lib(c|m|dl|rt|pthread|gcc_s|stdc[+][+]|z)[.]so")

  set(files ${library})
  set(renamings)
  set(symbol_map)
  foreach(dependency ${dependencies})
    cmake_path(GET dependency FILENAME name)
    string(REGEX REPLACE "^lib" "libonnxjit-" private_name ${name})
    file(COPY_FILE ${dependency} ${folder}/${private_name})
    list(APPEND files ${folder}/${private_name})
    list(APPEND renamings --replace-needed ${name} ${private_name})

    execute_process(COMMAND ${nm} --dynamic --defined-only --format=posix ${dependency}
                    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX REPLACE "([^ @\n]+)[^\n]*" "\\1 oj_private_\\1" symbols "${symbols}")
    string(APPEND symbol_map "${symbols}")
  endforeach()
  if(NOT dependencies)
    return()
  endif()

  string(REGEX MATCHALL "[^\n]+\n" lines "${symbol_map}")
  list(REMOVE_DUPLICATES lines)
  file(WRITE ${folder}/symbols.txt ${lines})
  foreach(file ${files})
    cmake_path(GET file FILENAME name)
    foreach(change "--rename-dynamic-symbols;${folder}/symbols.txt" "${renamings}"
                   "--set-soname;${name}" "--set-rpath;$ORIGIN")
      execute_process(COMMAND ${patchelf} ${change} ${file} COMMAND_ERROR_IS_FATAL ANY)
    endforeach()
  endforeach()
  file(REMOVE ${folder}/symbols.txt)
endfunction()
