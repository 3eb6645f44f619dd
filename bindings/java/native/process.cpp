// The methods of NativeProcess, and the way of the library's messages to it.
#include "bindings/java/native/boundary.h"

using namespace onnxjit;
using namespace onnxjit::java;

namespace {

constexpr jint kJniVersion = JNI_VERSION_10;

struct LogTarget {
  JavaVM* machine;
  jweak owner;  // Weak, so that it does not keep its class loader alive.
  jmethodID method;
} log_target;

void call_logger(JNIEnv* env, oj_log_level level, const char* message) {
  if (env->ExceptionCheck() == JNI_TRUE || env->PushLocalFrame(2) != 0) return;
  try {
    auto* const owner = static_cast<jclass>(checked(env->NewLocalRef(log_target.owner)));
    env->CallStaticVoidMethod(owner, log_target.method, level, to_java(env, message));
  } catch (...) {  // NOLINT(bugprone-empty-catch): a message is not worth failing a call for.
  }
  env->ExceptionClear();
  env->PopLocalFrame(nullptr);
}

void forward_message(void*, oj_log_level level, const char* message) {
  void* env = nullptr;
  JavaVM* const machine = log_target.machine;
  const bool is_foreign = machine->GetEnv(&env, kJniVersion) != JNI_OK;
  if (is_foreign && machine->AttachCurrentThreadAsDaemon(&env, nullptr) != JNI_OK) return;
  call_logger(static_cast<JNIEnv*>(env), level, message);
  if (is_foreign) machine->DetachCurrentThread();
}

/// Runs a native method whose answer `write` puts into a message.
template <class Write>
jobjectArray answer(JNIEnv* env, jclass owner, const Write& write) {
  return guarded(env, owner, [&](Scratch& scratch) {
    Writer reply(scratch);
    write(reply);
    return reply.finish(env);
  });
}

/// Runs a native method that passes a text to `use`; returns false if that throws.
template <class Use>
bool with_text(JNIEnv* env, jclass owner, jbyteArray text, const Use& use) {
  return guarded(env, owner, [&](Scratch& scratch) {
    use(std::string(to_bytes(env, text, scratch)));
    return true;
  });
}

}  // namespace

extern "C" {

JNIEXPORT jint JNI_OnLoad(JavaVM* machine, void*) {
  JNIEnv* env = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&env), kJniVersion) != JNI_OK) return JNI_ERR;
  jclass owner = env->FindClass("org/onnxjit/NativeProcess");
  jmethodID method = owner == nullptr ? nullptr : env->GetStaticMethodID(owner, "log", "(I[B)V");
  if (method == nullptr) return JNI_ERR;
  log_target = {machine, env->NewWeakGlobalRef(owner), method};
  return kJniVersion;
}

JNIEXPORT void JNI_OnUnload(JavaVM*, void*) {
  oj_status_free(oj_set_log_callback(nullptr, nullptr));
}

JNIEXPORT void Java_org_onnxjit_NativeProcess_takeLog(JNIEnv*, jclass) {
  oj_status_free(oj_set_log_callback(forward_message, nullptr));
}

JNIEXPORT jobjectArray Java_org_onnxjit_NativeProcess_listBackends(JNIEnv* env, jclass owner) {
  return answer(env, owner, [](Writer& reply) {
    const std::vector<std::string> names = list_backends();
    reply.put(Span(names.data(), names.size()));
  });
}

JNIEXPORT jboolean Java_org_onnxjit_NativeProcess_isSupportedBackend(JNIEnv* env, jclass owner,
                                                                     jbyteArray name) {
  bool is_supported = false;
  with_text(env, owner, name,
            [&](const std::string& text) { is_supported = is_supported_backend(text); });
  return static_cast<jboolean>(is_supported);
}

JNIEXPORT void Java_org_onnxjit_NativeProcess_setBackend(JNIEnv* env, jclass owner,
                                                         jbyteArray name) {
  with_text(env, owner, name, set_backend);
}

JNIEXPORT jobjectArray Java_org_onnxjit_NativeProcess_getBackend(JNIEnv* env, jclass owner) {
  return answer(env, owner, [](Writer& reply) { reply.put(get_backend()); });
}

JNIEXPORT void Java_org_onnxjit_NativeProcess_setEnabled(JNIEnv*, jclass, jboolean enabled) {
  enabled == JNI_TRUE ? enable() : disable();
}

JNIEXPORT jboolean Java_org_onnxjit_NativeProcess_isEnabled(JNIEnv*, jclass) {
  return static_cast<jboolean>(is_enabled());
}

JNIEXPORT void Java_org_onnxjit_NativeProcess_setDisabledOps(JNIEnv* env, jclass owner,
                                                             jbyteArray types) {
  with_text(env, owner, types, set_disabled_ops);
}

JNIEXPORT jobjectArray Java_org_onnxjit_NativeProcess_getDisabledOps(JNIEnv* env, jclass owner) {
  return answer(env, owner, [](Writer& reply) { reply.put(get_disabled_ops()); });
}

JNIEXPORT void Java_org_onnxjit_NativeProcess_resetSettings(JNIEnv*, jclass) { reset_settings(); }

JNIEXPORT jobjectArray Java_org_onnxjit_NativeProcess_systemMetadata(JNIEnv* env, jclass owner) {
  return answer(env, owner, [](Writer& reply) {
    const SystemMetadata system = system_metadata();
    reply.put_all(system.num_hosts, system.num_cores, system.num_of_cores_per_host,
                  system.devices.size());
    for (const Device& device : system.devices) {
      reply.put_all(device.name, device.kind, device.backend, device.driver, device.memory,
                    Span(device.features, device.feature_count));
    }
  });
}

JNIEXPORT jobjectArray Java_org_onnxjit_NativeProcess_placement(JNIEnv* env, jclass owner,
                                                                jlong session) {
  return answer(env, owner, [&](Writer& reply) {
    const std::vector<PlacedNode> nodes = session_at(session).placement();
    reply.put(nodes.size());
    for (const PlacedNode& node : nodes)
      reply.put_all(node.type, node.name, node.device, node.reason);
  });
}

JNIEXPORT void Java_org_onnxjit_NativeProcess_setLogLevel(JNIEnv*, jclass, jint level) {
  oj_status_free(oj_set_log_level(level));
}

}  // extern "C"
