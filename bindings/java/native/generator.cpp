#include <onnxjit_generator.hpp>

#include "bindings/java/native/boundary.h"
#include "bindings/java/native/run.h"

using namespace onnxjit;
using namespace onnxjit::java;

namespace {

Generator& generator_at(jlong address) { return *reinterpret_cast<Generator*>(address); }

Tokens read_tokens(Reader& in) {
  Tokens tokens(in.integer());
  for (int32_t& token : tokens) token = static_cast<int32_t>(in.integer());
  return tokens;
}

/// Makes a call with options by which the caller's token or an interrupt of its thread stops it.
template <class Call>
void call_stoppably(const Caller& caller, const Call& call) {
  const auto ask = [](void* context) { return static_cast<const Caller*>(context)->should_stop(); };
  const oj_run_options options{
      .struct_size = sizeof options, .context = const_cast<Caller*>(&caller), .interrupted = ask};
  detail::Owned<oj_status> status(call(&options));
  if (caller.env->ExceptionCheck()) throw JavaException();
  check(status.release());
}

}  // namespace

extern "C" {

JNIEXPORT jlong Java_org_onnxjit_Native_createGenerator(JNIEnv* env, jclass native_class,
                                                        jlong session) {
  return guarded(env, native_class, [&](Scratch&) {
    return reinterpret_cast<jlong>(new Generator(session_at(session)));
  });
}

JNIEXPORT jlong Java_org_onnxjit_Native_copyGenerator(JNIEnv* env, jclass native_class,
                                                      jlong address) {
  return guarded(env, native_class, [&](Scratch&) {
    return reinterpret_cast<jlong>(new Generator(generator_at(address).copy()));
  });
}

JNIEXPORT void Java_org_onnxjit_Native_freeGenerator(JNIEnv*, jclass, jlong address) {
  delete &generator_at(address);
}

JNIEXPORT jboolean Java_org_onnxjit_Native_startGenerator(JNIEnv* env, jclass native_class,
                                                          jlong address, jbyteArray request) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    Reader in(env, scratch, request);
    const Tokens prompt = read_tokens(in);
    Generation how{.max_tokens = in.integer(),
                   .temperature = in.real(),
                   .top_k = in.integer(),
                   .top_p = in.real(),
                   .stop_tokens = read_tokens(in),
                   .context_length = in.integer(),
                   .speculates = in.flag()};
    if (in.flag()) how.seed = in.integer();
    generator_at(address).start(prompt, how);
    return true;
  });
}

JNIEXPORT jint Java_org_onnxjit_Native_nextToken(JNIEnv* env, jclass native_class, jlong address,
                                                 jobject cancel_token) {
  return guarded(env, native_class, [&](Scratch&) {
    int32_t token = -1;
    call_stoppably({env, native_class, cancel_token}, [&](const oj_run_options* options) {
      return oj_generator_next(generator_at(address).get(), options, &token);
    });
    return token;
  });
}

JNIEXPORT jboolean Java_org_onnxjit_Native_rewindGenerator(JNIEnv* env, jclass native_class,
                                                           jlong address, jint length) {
  return guarded(env, native_class, [&](Scratch&) {
    generator_at(address).rewind(length);
    return true;
  });
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_generatorTokens(JNIEnv* env, jclass native_class,
                                                               jlong address) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    const Tokens tokens = generator_at(address).tokens();
    Writer reply(scratch);
    reply.put(Span(tokens.data(), tokens.size()));
    return reply.finish(env);
  });
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_generatorLogits(JNIEnv* env, jclass native_class,
                                                               jlong address, jbyteArray request) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    Reader in(env, scratch, request);
    const Tokens tokens = read_tokens(in);
    const int64_t positions = in.integer();
    detail::Owned<oj_value> logits;
    call_stoppably({env, native_class, nullptr}, [&](const oj_run_options* options) {
      oj_value* value = nullptr;
      oj_status* status = oj_generator_logits(generator_at(address).get(), tokens.data(),
                                              tokens.size(), positions, options, &value);
      logits.reset(value);
      return status;
    });
    Writer reply(scratch);
    reply.put(logits.get());
    return reply.finish(env);
  });
}

JNIEXPORT jobjectArray Java_org_onnxjit_Native_generatorStats(JNIEnv* env, jclass native_class,
                                                              jlong address) {
  return guarded(env, native_class, [&](Scratch& scratch) {
    const GenerationStats x = generator_at(address).stats();
    Writer reply(scratch);
    reply.put_all(x.finish, x.prompt_tokens, x.reused_tokens, x.generated_tokens, x.drafted_tokens,
                  x.accepted_tokens, x.steps, x.largest_batch, x.prompt_seconds, x.decode_seconds);
    return reply.finish(env);
  });
}

}  // extern "C"
