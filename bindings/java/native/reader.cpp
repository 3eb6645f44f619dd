#include "bindings/java/native/arrays.h"
#include "bindings/java/native/message.h"

namespace onnxjit::java {

std::string to_bytes(JNIEnv* env, jbyteArray array) {
  const jsize length = env->GetArrayLength(array);
  std::string bytes(length, '\0');
  env->GetByteArrayRegion(array, 0, length, reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

const char* Reader::take(size_t count) {
  if (count > bytes_.size() - position_) {
    throw Error(OJ_INTERNAL_ERROR, "internal error: a message from Java ends too soon");
  }
  return bytes_.data() + std::exchange(position_, position_ + count);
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
  Shape shape(integer());
  for (int64_t& size : shape) size = integer();
  if (dtype == OJ_STRING) return Value::tensor(texts(), shape);

  const bool is_direct = flag();
  jobject storage = checked(env_->GetObjectArrayElement(attachments_, next_attachment_++));
  Value result = is_direct ? Value::borrow(dtype, env_->GetDirectBufferAddress(storage),
                                           env_->GetDirectBufferCapacity(storage), shape)
                           : Value::tensor(dtype, shape);
  if (!is_direct) fill_from_array(env_, storage, result);
  env_->DeleteLocalRef(storage);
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
