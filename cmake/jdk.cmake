# Sets ONNXJIT_JAVAC and `jni_headers`, if there is a JDK.

find_program(ONNXJIT_JAVAC javac HINTS $ENV{JAVA_HOME}/bin)
if(NOT ONNXJIT_JAVAC)
  message(STATUS "No JDK was found, so Java is left out: sudo apt-get install default-jdk-headless")
  return()
endif()
file(REAL_PATH ${ONNXJIT_JAVAC} javac)
cmake_path(SET jni_headers NORMALIZE ${javac}/../../include)
list(APPEND jni_headers ${jni_headers}/linux)
