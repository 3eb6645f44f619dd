#pragma once

#include <exception>
#include <new>
#include <type_traits>

#include "bindings/java/native/message.h"

namespace onnxjit::java {

/// Has the static method `fail` of `native_class` throw the exception for `kind`.
inline void throw_in_java(JNIEnv* env, jclass native_class, oj_error_kind kind,
                          const char* message) {
  try {
    jmethodID fail = checked(env->GetStaticMethodID(native_class, "fail", "(I[B)V"));
    env->CallStaticVoidMethod(native_class, fail, kind, to_java(env, message));
  } catch (const JavaException&) {
    return;  // That one is thrown in its place.
  }
}

/// Runs the body of a native method, so that its exceptions leave it as Java's.
template <class Body>
auto guarded(JNIEnv* env, jclass native_class, const Body& body) noexcept
    -> std::invoke_result_t<Body, Scratch&> {
  try {
    Scratch scratch;
    return body(scratch);
  } catch (const JavaException&) {
    return {};
  } catch (const Error& error) {
    throw_in_java(env, native_class, error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    throw_in_java(env, native_class, OJ_RUN_ERROR, "out of memory");
  } catch (const std::exception& error) {
    throw_in_java(env, native_class, OJ_INTERNAL_ERROR, error.what());
  }
  return {};
}

inline const ExecutionSession& session_at(jlong address) {
  return *reinterpret_cast<const ExecutionSession*>(address);
}

}  // namespace onnxjit::java
