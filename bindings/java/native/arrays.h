#pragma once

#include <jni.h>
#include <onnxjit.hpp>

namespace onnxjit::java {

/// Copies between a tensor and the primitive array that `DataType.java` names for its type.
void fill_from_array(JNIEnv* env, jobject array, const Value& tensor);
jobject to_array(JNIEnv* env, const oj_value* tensor);

/// The length of a Java array of `count` entries. Throws if there can be no such array.
jsize array_length(size_t count);

}  // namespace onnxjit::java
