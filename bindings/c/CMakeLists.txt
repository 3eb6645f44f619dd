# libonnxjit.so: the whole runtime behind the C interface, and what finds it once it is installed.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(onnxjit SHARED ${sources})
add_library(onnxjit::onnxjit ALIAS onnxjit)
target_include_directories(onnxjit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:include>)
target_compile_definitions(onnxjit PRIVATE ONNXJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnxjit PRIVATE onnxjit_jit onnxjit_core onnxjit_json)
onnxjit_precompile(onnxjit core/session/session.h)

# LLVM, ONNX and protobuf stay hidden, so that the host may have its own. The pool's threads run
# this library's code until the process ends, so it is never unloaded.
onnxjit_export_only(onnxjit exports.map)
target_link_options(onnxjit PRIVATE LINKER:-z,defs,-z,nodelete)
# See exit.cpp.
target_link_options(onnxjit PRIVATE LINKER:--wrap=__cxa_atexit)
# The cache tells one build from another by this.
target_link_options(onnxjit PRIVATE LINKER:--build-id=sha1)
set_target_properties(onnxjit PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(onnxjit-config-version.cmake COMPATIBILITY AnyNewerVersion)
configure_file(onnxjit.pc.in onnxjit.pc @ONLY)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME c)
install(TARGETS onnxjit EXPORT onnxjit LIBRARY DESTINATION lib)
function(onnxjit_can_rename_symbols result patchelf)
  execute_process(COMMAND ${patchelf} --help OUTPUT_VARIABLE help ERROR_VARIABLE help)
  if(NOT help MATCHES "--rename-dynamic-symbols")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(ONNXJIT_PATCHELF patchelf VALIDATOR onnxjit_can_rename_symbols)
if(ONNXJIT_PATCHELF)
  install(CODE "include([[${PROJECT_SOURCE_DIR}/cmake/bundle.cmake]])
                onnxjit_bundle(\"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/lib/libonnxjit.so\"
                               [[${ONNXJIT_PATCHELF}]] [[${CMAKE_NM}]] [[${ONNXJIT_LIBRARY_PATH}]])")
endif()
install(DIRECTORY include/ DESTINATION include)
install(EXPORT onnxjit NAMESPACE onnxjit:: FILE onnxjit-config.cmake DESTINATION lib/cmake/onnxjit)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/onnxjit-config-version.cmake DESTINATION lib/cmake/onnxjit)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/onnxjit.pc DESTINATION lib/pkgconfig)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE
        DESTINATION share/doc/onnxjit)

# The notices of what the library carries, where the system keeps them. ONNX's licence is ours.
string(REGEX MATCH "^[0-9]+" llvm_major ${llvm_version})
foreach(package llvm-${llvm_major}-dev libcereal-dev libfmt-dev libpcre2-dev libprotobuf-dev
                libre2-dev libxxhash-dev libzstd-dev nlohmann-json3-dev rapidjson-dev)
  find_file(${package}_notice copyright PATHS /usr/share/doc/${package} NO_DEFAULT_PATH
            CMAKE_FIND_ROOT_PATH_BOTH)
  install(FILES ${${package}_notice} RENAME ${package}.txt OPTIONAL
          DESTINATION share/doc/onnxjit/third-party)
endforeach()
