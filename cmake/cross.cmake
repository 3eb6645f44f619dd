# The target `onnxjit_cross`: the runtime's archives in lib/<triple>/, for each other architecture
# whose cross compiler is installed.

add_custom_target(onnxjit_cross ALL)

if(CMAKE_CROSSCOMPILING)
  return()
endif()

# Those compilers look in /usr/include last. A sysroot's headers are for its own target.
if(NOT CMAKE_SYSROOT)
  set(header_folders ${onnxjit_fmt_include_dir} ${onnxjit_cereal_include_dir}
                     ${onnxjit_rapidjson_include_dir})
  list(REMOVE_ITEM header_folders /usr/include)
  list(TRANSFORM header_folders PREPEND -idirafter)
endif()
set(cross_flags
    -std=c++20 -O2 -DNDEBUG -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -fsigned-char
    -ffunction-sections -fdata-sections -ffp-contract=off -Wno-psabi
    -I${PROJECT_SOURCE_DIR} -I${PROJECT_BINARY_DIR}/generated -I${compat_headers} ${header_folders}
    "-DONNXJIT_VERSION=\"${PROJECT_VERSION}\"")

function(onnxjit_cross_archive triple name)
  cmake_parse_arguments(PARSE_ARGV 2 archive "" "" "SOURCES;FLAGS")
  foreach(source ${archive_SOURCES})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    string(REPLACE / _ file ${path})
    set(object ${triple}/${file}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${ONNXJIT_${triple}_CXX} ${cross_flags} ${archive_FLAGS}
              -MD -MF ${object}.d -o ${object} -c ${source}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Compiling ${path} for ${triple}"
      VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  set(archive ${runtime_dir}/${triple}/lib${name}.a)
  add_custom_command(
    OUTPUT ${archive}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${archive}
    COMMAND ${triple}-ar crs ${archive} ${objects}
    DEPENDS ${objects})
  target_sources(onnxjit_cross PRIVATE ${archive})
  install(FILES ${archive} DESTINATION lib/${triple} COMPONENT zdlc OPTIONAL)
endfunction()

get_target_property(runtime_sources onnxjit_runtime SOURCES)
list(FILTER runtime_sources EXCLUDE REGEX ${not_in_libraries})

foreach(architecture aarch64 s390x x86_64)
  set(triple ${architecture}-linux-gnu)
  find_program(ONNXJIT_${triple}_CXX ${triple}-g++)
  if(architecture STREQUAL CMAKE_SYSTEM_PROCESSOR OR NOT ONNXJIT_${triple}_CXX)
    continue()
  endif()
  # Ninja makes the folders of outputs itself, but Make does not.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${triple} ${runtime_dir}/${triple})
  onnxjit_cross_archive(${triple} cruntime
                        SOURCES ${runtime_sources} ${compat_sources} ${model_sources})
  if(ONNXJIT_JAVAC)
    list(TRANSFORM jni_headers PREPEND -I OUTPUT_VARIABLE jni_flags)
    onnxjit_cross_archive(${triple} jniruntime SOURCES ${jni_source} FLAGS ${jni_flags})
  endif()
endforeach()
