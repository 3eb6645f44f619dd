# What zdlc makes libraries of, and what their clients build with. The target `onnxjit_zdlc` lays it
# out in lib/ of the build tree, and the component `zdlc` installs it.

set(compat_headers ${PROJECT_SOURCE_DIR}/core/export/include)
set(runtime_dir ${PROJECT_BINARY_DIR}/lib)

# The part that the exporter and sessions share with those libraries.
file(GLOB compat_sources CONFIGURE_DEPENDS core/export/abi/*.cpp)
add_library(onnxjit_compat STATIC ${compat_sources})
target_include_directories(onnxjit_compat PRIVATE ${compat_headers})
target_compile_definitions(onnxjit_compat PRIVATE ONNXJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnxjit_compat PUBLIC onnxjit_runtime PRIVATE onnxjit_cereal)

set_property(SOURCE core/export/library_loader.cpp PROPERTY INCLUDE_DIRECTORIES ${compat_headers})

function(onnxjit_runtime_archive name)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PRIVATE ${compat_headers})
  target_link_libraries(${name} PRIVATE onnxjit_settings)
  set_target_properties(${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${runtime_dir})
  add_dependencies(onnxjit_zdlc ${name})
  if(ONNXJIT_OLD_LIBSTDCXX)
    add_custom_command(
      TARGET ${name} POST_BUILD
      COMMAND ${CMAKE_COMMAND} -Darchive=$<TARGET_FILE:${name}> -Dold=${ONNXJIT_OLD_LIBSTDCXX}
              -Dnew=${ONNXJIT_NEW_LIBSTDCXX} -Dlinker=${CMAKE_LINKER} -Dar=${CMAKE_AR} -Dnm=${CMAKE_NM}
              -Dobjcopy=${CMAKE_OBJCOPY} -P ${PROJECT_SOURCE_DIR}/cmake/backport.cmake)
  endif()
  install(TARGETS ${name} ARCHIVE DESTINATION lib COMPONENT zdlc)
endfunction()

add_custom_target(onnxjit_zdlc ALL)
install(DIRECTORY ${compat_headers}/ DESTINATION include COMPONENT zdlc)

# Of the runtime, a library needs neither RE2's users nor what only the compiler and the cache use.
string(JOIN "|" not_in_libraries "/routines/patterns[.]cpp" "/base/(digest[a-z0-9_]*|dim[a-z_]*)[.]cpp"
       "/os/(build_id|early_pages|folders|process|readers|subprocess|writable_file)[.]cpp")
file(GLOB model_sources CONFIGURE_DEPENDS core/export/library/*.cpp)
onnxjit_runtime_archive(cruntime ${model_sources} $<TARGET_OBJECTS:onnxjit_compat>
                        "$<FILTER:$<TARGET_OBJECTS:onnxjit_runtime>,EXCLUDE,${not_in_libraries}>")

onnxjit_runtime_archive(OnnxMlirCompiler core/export/compiler/om_compiler.cpp core/os/subprocess.cpp)

file(GLOB compat_modules bindings/python/compat/*.py)
install(FILES ${compat_modules} DESTINATION lib COMPONENT zdlc)
file(MAKE_DIRECTORY ${runtime_dir})
foreach(module ${compat_modules})
  cmake_path(GET module FILENAME name)
  configure_file(${module} ${runtime_dir}/${name} COPYONLY)
endforeach()

if(ONNXJIT_JAVAC)
  set(jni_source ${PROJECT_SOURCE_DIR}/bindings/java/compat/model_jni.cpp)
  onnxjit_runtime_archive(jniruntime ${jni_source})
  target_include_directories(jniruntime SYSTEM PRIVATE ${jni_headers})

  file(GLOB_RECURSE classes CONFIGURE_DEPENDS bindings/java/compat/*.java)
  cmake_path(REPLACE_FILENAME javac jar OUTPUT_VARIABLE jar_tool)
  add_custom_command(
    OUTPUT ${runtime_dir}/javaruntime.jar
    COMMAND ${CMAKE_COMMAND} -E rm -rf javaruntime
    COMMAND ${javac} --release 11 -d javaruntime ${classes}
    COMMAND ${jar_tool} --create --file ${runtime_dir}/javaruntime.jar -C javaruntime .
    DEPENDS ${classes})
  target_sources(onnxjit_zdlc PRIVATE ${runtime_dir}/javaruntime.jar)
  install(FILES ${runtime_dir}/javaruntime.jar DESTINATION lib COMPONENT zdlc)
endif()

include(cmake/cross.cmake)
