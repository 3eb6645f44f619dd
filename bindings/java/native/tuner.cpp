#include "bindings/java/native/boundary.h"
#include "bindings/java/native/run.h"

using namespace onnxjit;
using namespace onnxjit::java;

extern "C" JNIEXPORT jobject Java_org_onnxjit_Native_tune(JNIEnv* env, jclass native_class,
                                                          jbyteArray path, jbyteArray settings,
                                                          jbyteArray request,
                                                          jobjectArray attachments,
                                                          jobject listener) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    Reader in(env, scratch, request, attachments);
    const double seconds = in.real();
    std::vector<NamedValue> inputs(in.integer());
    for (auto& [name, value] : inputs) {
      name = in.text();
      value = in.value();
    }
    jmethodID tell = checked(env->GetStaticMethodID(
        native_class, "tuned", "(Ljava/util/function/Consumer;JJJJDD)Lorg/onnxjit/Tuning;"));
    const auto to_java = [&](const Tuning& x, jobject to) {
      return env->CallStaticObjectMethod(native_class, tell, to, x.candidates, x.tried, x.rejected,
                                         x.changed, x.seconds_before, x.seconds_after);
    };

    // Once the listener has thrown, no more Java may run.
    Caller caller{env, native_class, nullptr};
    const auto should_stop = [](void* context) {
      const Caller& asked = *static_cast<const Caller*>(context);
      return asked.env->ExceptionCheck() || asked.should_stop();
    };
    const auto report = [&](const Tuning& so_far) {
      if (!env->ExceptionCheck()) env->DeleteLocalRef(to_java(so_far, listener));
    };
    Options options = read_options({env, scratch, settings});
    options.stop_on(0, nullptr, should_stop, &caller);
    Tuning result{};
    try {
      result = tune(std::string(to_bytes(env, path, scratch)), inputs, options, seconds, report);
    } catch (const Error&) {
      if (!env->ExceptionCheck()) throw;
    }
    if (env->ExceptionCheck()) throw JavaException();
    return to_java(result, nullptr);
  });
}
