# Adds to the static library `archive` what it needs of the libstdc++ `new`, which is static, and
# what `old` lacks. The user's own linker can then link it on an old system.

set(folder ${archive}.backport)
file(REMOVE_RECURSE ${folder})
file(MAKE_DIRECTORY ${folder})

function(run result)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${folder} OUTPUT_VARIABLE output
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" lines "${output}")
  set(${result} ${lines} PARENT_SCOPE)
endfunction()

cmake_path(REPLACE_FILENAME new libgcc.a OUTPUT_VARIABLE libgcc)
run(reasons ${linker} -shared -o trial.so --whole-archive ${archive} --no-whole-archive ${old} ${new}
    ${libgcc} --why-extract=- --no-demangle)
list(FILTER reasons INCLUDE REGEX "\t.*libstdc.*\t")
list(TRANSFORM reasons REPLACE ".*\t.*[(](.*)[)]\t.*" "\\1" OUTPUT_VARIABLE members)

if(members)
  run(ignored ${ar} x ${new} ${members})
  run(ignored ${linker} -r --force-group-allocation -o backport.o ${members})

  # All else stays local, or it would take the place of the system's libstdc++ in the user's program.
  run(missing ${nm} --undefined-only --format=just-symbols ${archive})
  run(present ${nm} --dynamic --defined-only --format=just-symbols ${old})
  list(TRANSFORM present REPLACE "@.*" "")
  list(REMOVE_ITEM missing ${present})
  list(FILTER missing INCLUDE REGEX "^_Z|^__cxa_call_terminate$")
  list(JOIN missing "\n" text)
  file(WRITE ${folder}/missing.txt "${text}\n")
  run(ignored ${objcopy} --keep-global-symbols=missing.txt --weaken-symbols=missing.txt backport.o)
  run(ignored ${ar} rs ${archive} backport.o)
endif()
file(REMOVE_RECURSE ${folder})
