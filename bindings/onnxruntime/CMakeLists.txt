# libonnxruntime.so.1: ONNX Runtime's C interface over onnxjit.h. It has a folder of its own, so that
# no program gets it without asking.

set(folder ${PROJECT_BINARY_DIR}/lib/onnxruntime)

# A client asks for its symbols at a version that names its own release. The linker accepts a symbol
# without a version for any version that the library defines.
set(versions "VERS_0 { local: _Z*; };\n")
foreach(minor RANGE 32)
  foreach(patch RANGE 5)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT versions.map CONTENT "${versions}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxjit_onnxruntime SHARED ${sources})
target_link_libraries(onnxjit_onnxruntime PRIVATE onnxjit::onnxjit onnxjit_settings ${CMAKE_DL_LIBS})
onnxjit_precompile(onnxjit_onnxruntime onnxjit.hpp)
onnxjit_export_only(onnxjit_onnxruntime ${CMAKE_CURRENT_BINARY_DIR}/versions.map)
# Asynchronous runs call back into it from threads that never end.
target_link_options(onnxjit_onnxruntime PRIVATE LINKER:-z,defs,-z,nodelete,-Bsymbolic)
# The jar has it beside libonnxjit.so, and the Python package also has it one folder further down.
set_target_properties(onnxjit_onnxruntime PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${folder} BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN;$ORIGIN/..;$ORIGIN/../..")

add_library(onnxjit_redirect MODULE redirect.c)
target_compile_options(onnxjit_redirect PRIVATE -Wall -Wextra)
target_link_libraries(onnxjit_redirect PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(onnxjit_redirect PROPERTIES PREFIX "" OUTPUT_NAME redirect
                                                  LIBRARY_OUTPUT_DIRECTORY ${folder})

install(TARGETS onnxjit_onnxruntime onnxjit_redirect LIBRARY DESTINATION lib/onnxruntime COMPONENT c)

# onnxruntime-genai looks in `capi` under the first folder of the package `onnxruntime`.
if(SKBUILD)
  install(TARGETS onnxjit_onnxruntime LIBRARY DESTINATION lib/onnxruntime/capi COMPONENT python
          NAMELINK_SKIP)
else()
  file(MAKE_DIRECTORY ${folder}/capi)
  file(CREATE_LINK ../libonnxruntime.so.1 ${folder}/capi/libonnxruntime.so.1 SYMBOLIC)
endif()

# The content of the jar onnxjit-onnxruntime.
if(ONNXJIT_BUILD_JAVA AND ONNXJIT_JAVAC)
  set(jar ${PROJECT_BINARY_DIR}/java/onnxruntime)
  string(REPLACE x86_64 x64 processor ${CMAKE_SYSTEM_PROCESSOR})
  configure_file(java/pom.xml.in ${jar}/META-INF/maven/org.onnxjit/onnxjit-onnxruntime/pom.xml @ONLY)
  configure_file(${PROJECT_SOURCE_DIR}/LICENSE ${jar}/META-INF/LICENSE COPYONLY)
  add_library(onnxjit_bootstrap MODULE java/bootstrap.c)
  target_compile_options(onnxjit_bootstrap PRIVATE -Wall -Wextra)
  target_include_directories(onnxjit_bootstrap SYSTEM PRIVATE ${jni_headers})
  target_link_libraries(onnxjit_bootstrap PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(onnxjit_bootstrap PRIVATE -s LINKER:-Bsymbolic)
  set_target_properties(onnxjit_bootstrap PROPERTIES OUTPUT_NAME onnxruntime
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN
                        LIBRARY_OUTPUT_DIRECTORY ${jar}/ai/onnxruntime/native/linux-${processor})
endif()
