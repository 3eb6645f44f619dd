# The JNI glue. The target `onnxjit_java` lays the native files out as the jar carries them.

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
add_library(onnxjit_jni MODULE ${sources})
target_compile_options(onnxjit_jni PRIVATE $<$<NOT:$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},s390x>>:-fno-plt>)
target_link_options(onnxjit_jni PRIVATE -s)
target_include_directories(onnxjit_jni SYSTEM PRIVATE ${jni_headers})
target_link_libraries(onnxjit_jni PRIVATE onnxjit::onnxjit onnxjit_settings)
onnxjit_precompile(onnxjit_jni onnxjit.hpp)
onnxjit_export_only(onnxjit_jni native/exports.map)
set_target_properties(onnxjit_jni PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)

set(folder ${PROJECT_BINARY_DIR}/java/resources/org/onnxjit/native)
cmake_path(APPEND folder ${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR})
add_custom_command(
  OUTPUT ${folder}/index.properties
  COMMAND ${CMAKE_COMMAND} -Dfolder=${folder} -Dbuild=${PROJECT_BINARY_DIR} -Dpython=${Python_EXECUTABLE}
          -Dglue=$<TARGET_FILE:onnxjit_jni> -P ${CMAKE_CURRENT_SOURCE_DIR}/resources.cmake
  DEPENDS onnxjit onnxjit_onnxruntime onnxjit_redirect onnxjit_jni resources.cmake)
add_custom_target(onnxjit_java ALL DEPENDS ${folder}/index.properties onnxjit_bootstrap)
