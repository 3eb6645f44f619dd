#include "bindings/java/native/boundary.h"
#include "bindings/java/native/run.h"

using namespace onnxjit;
using namespace onnxjit::java;

namespace {

State* state_at(jlong address) { return reinterpret_cast<State*>(address); }

}  // namespace

extern "C" {

JNIEXPORT jlong Java_org_onnxjit_Native_load(JNIEnv* env, jclass native_class, jbyteArray model,
                                             jboolean is_path, jbyteArray settings) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    const Options options = read_options({env, scratch, settings});
    const std::string_view bytes = to_bytes(env, model, scratch);
    return reinterpret_cast<jlong>(
        new ExecutionSession(is_path ? ExecutionSession(std::string(bytes), options)
                                     : ExecutionSession::from_bytes(bytes, options)));
  });
}

JNIEXPORT void Java_org_onnxjit_Native_free(JNIEnv*, jclass, jlong address) {
  delete &session_at(address);
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_describe(JNIEnv* env, jclass native_class,
                                                        jlong address) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    const ExecutionSession& session = session_at(address);
    Writer reply(scratch);
    reply.put_all(session.inputs(), session.outputs(), session.overridable(), session.metadata(),
                  session.backend(), session.threads());
    return reply.finish(env);
  });
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_stats(JNIEnv* env, jclass native_class,
                                                     jlong address) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    Writer reply(scratch);
    reply.put(*session_at(address).stats());
    return reply.finish(env);
  });
}

JNIEXPORT jint Java_org_onnxjit_Native_queueLimit(JNIEnv*, jclass, jlong address) {
  return oj_session_queue_limit(session_at(address).get());
}

JNIEXPORT jlong Java_org_onnxjit_Native_trim(JNIEnv*, jclass, jlong address) {
  return session_at(address).trim();
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_run(JNIEnv* env, jclass native_class, jlong address,
                                                   jlong state, jbyteArray request,
                                                   jobjectArray attachments, jobject cancel_token) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    Reader message(env, scratch, request, attachments);
    return run(session_at(address), state_at(state), message, {env, native_class, cancel_token});
  });
}

JNIEXPORT jlong Java_org_onnxjit_Native_createState(JNIEnv* env, jclass native_class, jlong address,
                                                    jbyteArray request) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    const std::vector<std::string> names = Reader(env, scratch, request).texts();
    std::vector<Tie> ties;
    for (size_t i = 0; i + 1 < names.size(); i += 2) ties.push_back({names[i], names[i + 1]});
    return reinterpret_cast<jlong>(new State(session_at(address).create_state(ties)));
  });
}

JNIEXPORT void Java_org_onnxjit_Native_freeState(JNIEnv*, jclass, jlong state) {
  delete state_at(state);
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_describeState(JNIEnv* env, jclass native_class,
                                                             jlong state) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    Writer reply(scratch);
    reply.put_all(state_at(state)->inputs(), state_at(state)->outputs());
    return reply.finish(env);
  });
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_stateValue(JNIEnv* env, jclass native_class,
                                                          jlong state, jbyteArray input) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    const Value value = state_at(state)->value(std::string(to_bytes(env, input, scratch)));
    Writer reply(scratch);
    reply.put(value.get());
    return reply.finish(env);
  });
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_resetState(JNIEnv* env, jclass native_class,
                                                          jlong state) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    state_at(state)->reset();
    return Writer(scratch).finish(env);
  });
}

}  // extern "C"
