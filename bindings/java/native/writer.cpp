#include "bindings/java/native/arrays.h"
#include "bindings/java/native/message.h"

namespace onnxjit::java {
namespace {

jclass object_class(JNIEnv* env) {
  static auto* const kept =
      static_cast<jclass>(checked(env->NewGlobalRef(checked(env->FindClass("java/lang/Object")))));
  return kept;
}

}  // namespace

jbyteArray to_java(JNIEnv* env, std::string_view bytes) {
  const jsize length = array_length(bytes.size());
  jbyteArray array = checked(env->NewByteArray(length));
  env->SetByteArrayRegion(array, 0, length, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

void Writer::put(std::string_view text) {
  put(text.size());
  bytes_ += text;
}

void Writer::put_tensor(const oj_value* tensor) {
  put_all(oj_tensor_dtype(tensor), Span(oj_tensor_shape(tensor), oj_tensor_rank(tensor)));
  if (oj_tensor_dtype(tensor) != OJ_STRING) {
    attachments_.push_back(tensor);
    return;
  }
  const std::vector<std::string> texts = Value::share(tensor).strings();
  put(Span(texts.data(), texts.size()));
}

void Writer::put(const oj_value* value) {
  const oj_kind kind = oj_value_kind(value);
  put(kind);
  if (kind == OJ_TENSOR) {
    put_tensor(value);
  } else if (kind == OJ_MAP) {
    put_tensor(oj_map_keys(value));
    put_tensor(oj_map_values(value));
  } else if (kind == OJ_SEQUENCE) {
    put(oj_sequence_size(value));
    for (size_t i = 0; i < oj_sequence_size(value); ++i) put(oj_sequence_at(value, i));
  }
}

void Writer::put(const oj_port* port) {
  const bool ranked = port->rank >= 0;
  const size_t rank = ranked ? port->rank : 0;
  put_all(port->name, port->type, port->kind, port->optional, port->dtype, port->key_dtype, ranked);
  if (ranked) put(Span(port->shape, rank));
  put(Span(port->dim_names, rank));
}

void Writer::put(const oj_metadata& metadata) {
  put_all(metadata.producer_name, metadata.producer_version, metadata.graph_name,
          metadata.graph_description, metadata.domain, metadata.description, metadata.model_version,
          metadata.ir_version, Span(metadata.opsets, metadata.opset_count),
          Span(metadata.properties, metadata.property_count),
          Span(metadata.operators, metadata.operator_count));
}

void Writer::put(const oj_stats& stats) {
  put_all(stats.cache_hit, stats.kernels_compiled, stats.variants, stats.weight_bytes,
          stats.workspace_bytes, stats.flops, Span(stats.load_seconds, stats.phase_count),
          stats.runs, stats.errors, stats.runs_in_flight, stats.run_seconds);
}

void Writer::put(const oj_step& step) {
  put_all(step.name, Span(step.nodes, step.node_count), step.result, step.start_seconds,
          step.seconds, step.flops, step.bytes, step.plan, step.tasks);
}

jobjectArray Writer::finish(JNIEnv* env) const {
  // Every entry starts as the bytes, which saves a call for the first.
  jobjectArray parts = checked(env->NewObjectArray(array_length(1 + attachments_.size()),
                                                   object_class(env), to_java(env, bytes_)));
  jsize position = 1;
  for (const oj_value* tensor : attachments_) {
    jobject array = to_array(env, tensor);
    env->SetObjectArrayElement(parts, position, array);
    drop_attachment(env, array, position++);
  }
  return parts;
}

}  // namespace onnxjit::java
