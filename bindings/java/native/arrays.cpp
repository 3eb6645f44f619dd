#include "bindings/java/native/arrays.h"

#include <limits>
#include <string>

#include "bindings/java/native/message.h"

namespace onnxjit::java {
namespace {

/// JNI's functions for one kind of primitive array.
template <class Array, class Entry>
struct ArrayKind {
  Array (JNIEnv::*create)(jsize);
  void (JNIEnv::*get)(Array, jsize, jsize, Entry*);
  void (JNIEnv::*set)(Array, jsize, jsize, const Entry*);

  static jsize length(const oj_value* tensor) {
    return array_length(oj_tensor_size(tensor) * oj_dtype_size(oj_tensor_dtype(tensor)) /
                        sizeof(Entry));
  }

  void read(JNIEnv* env, jobject array, const oj_value* tensor) const {
    auto* entries = static_cast<Entry*>(oj_tensor_data(tensor));
    (env->*get)(static_cast<Array>(array), 0, length(tensor), entries);
  }

  jobject write(JNIEnv* env, const oj_value* tensor) const {
    const jsize count = length(tensor);
    Array array = checked((env->*create)(count));
    (env->*set)(array, 0, count, static_cast<const Entry*>(oj_tensor_data(tensor)));
    return array;
  }
};

#define ARRAY_KIND(Name, entry)                                                                 \
  ArrayKind<entry##Array, entry> {                                                              \
    &JNIEnv::New##Name##Array, &JNIEnv::Get##Name##ArrayRegion, &JNIEnv::Set##Name##ArrayRegion \
  }

template <class Function>
auto visit_array_kind(oj_dtype dtype, const Function& function) {
  if (dtype == OJ_FLOAT32 || dtype == OJ_COMPLEX64) return function(ARRAY_KIND(Float, jfloat));
  if (dtype == OJ_FLOAT64 || dtype == OJ_COMPLEX128) return function(ARRAY_KIND(Double, jdouble));
  if (dtype == OJ_BOOL) return function(ARRAY_KIND(Boolean, jboolean));
  switch (oj_dtype_size(dtype)) {
    case sizeof(jlong): return function(ARRAY_KIND(Long, jlong));
    case sizeof(jint): return function(ARRAY_KIND(Int, jint));
    case sizeof(jshort): return function(ARRAY_KIND(Short, jshort));
    default: return function(ARRAY_KIND(Byte, jbyte));
  }
}

}  // namespace

void fill_from_array(JNIEnv* env, jobject array, const Value& tensor) {
  visit_array_kind(tensor.dtype(), [&](auto kind) { kind.read(env, array, tensor.get()); });
}

jobject to_array(JNIEnv* env, const oj_value* tensor) {
  return visit_array_kind(oj_tensor_dtype(tensor),
                          [&](auto kind) { return kind.write(env, tensor); });
}

jsize array_length(size_t count) {
  if (count > std::numeric_limits<jsize>::max()) {
    throw RunError("an output of " + std::to_string(count) + " entries is too large for Java");
  }
  return static_cast<jsize>(count);
}

}  // namespace onnxjit::java
