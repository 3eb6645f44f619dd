#include "bindings/java/native/arrays.h"
#include "bindings/java/native/message.h"

namespace onnxjit::java {
namespace {

// What the runtime gives its own tensors, and kernels are fastest on.
constexpr size_t kTensorAlignment = 64;

}  // namespace

std::string_view to_bytes(JNIEnv* env, jbyteArray array, Scratch& scratch) {
  const jsize length = env->GetArrayLength(array);
  void* bytes = scratch.allocate(length);
  env->GetByteArrayRegion(array, 0, length, static_cast<jbyte*>(bytes));
  return {static_cast<const char*>(bytes), static_cast<size_t>(length)};
}

const char* Reader::take(size_t count) {
  if (count > unread_.size()) {
    throw Error(OJ_INTERNAL_ERROR, "internal error: a message from Java ends too soon");
  }
  return std::exchange(unread_, unread_.substr(count)).begin();
}

std::string Reader::text() {
  const auto length = static_cast<size_t>(integer());
  return {take(length), length};
}

std::vector<std::string> Reader::texts() {
  std::vector<std::string> result(integer());
  for (std::string& item : result) item = text();
  return result;
}

Value Reader::tensor() {
  const auto dtype = static_cast<oj_dtype>(integer());
  std::pmr::vector<int64_t> shape(integer(), &scratch_);
  for (int64_t& size : shape) size = integer();
  if (dtype == OJ_STRING) return Value::tensor(texts(), {shape.begin(), shape.end()});

  const size_t bytes = integer();
  const bool is_direct = flag();
  jobject storage = checked(env_->GetObjectArrayElement(attachments_, next_attachment_));
  void* data = is_direct ? env_->GetDirectBufferAddress(storage)
                         : scratch_.allocate(bytes, kTensorAlignment);
  Value result = Value::make(oj_tensor_borrow, dtype, shape.data(), shape.size(), data, bytes);
  if (!is_direct) fill_from_array(env_, storage, result);
  drop_attachment(env_, storage, next_attachment_++);
  return result;
}

Value Reader::value() {
  switch (integer()) {
    case OJ_TENSOR: return tensor();
    case OJ_SEQUENCE: {
      std::vector<Value> items;
      for (int64_t left = integer(); left > 0; --left) items.push_back(value());
      return Value::sequence(items);
    }
    case OJ_MAP: {
      const Value keys = tensor();
      return Value::map(keys, tensor());
    }
    default: return {};
  }
}

}  // namespace onnxjit::java
