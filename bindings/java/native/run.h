#pragma once

#include <jni.h>
#include <onnxjit.hpp>

#include "bindings/java/native/message.h"

namespace onnxjit::java {

/// The Java side of a run.
struct Caller {
  JNIEnv* env;
  jclass native_class;
  jobject cancel_token;

  /// Whether its token is cancelled, its thread is interrupted, or an exception is pending.
  bool should_stop() const;
};

/// Carries out the request that `ExecutionSession.java` wrote, and returns the reply that it reads.
jobjectArray run(const ExecutionSession& session, const State* state, Reader& message,
                 const Caller& caller);

/// The options that `SessionOptions.java` wrote.
Options read_options(Reader in);

}  // namespace onnxjit::java
