#pragma once

#include <jni.h>
#include <onnxjit.hpp>

#include <array>
#include <concepts>
#include <cstring>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

// Java and this side talk in messages, so that a call costs a handful of JNI functions whatever it
// carries, and text never meets JNI's modified UTF-8.
//
// A message is bytes in native order. Every number takes eight; text is its length and then its
// UTF-8; a list is its length and then its items. A tensor's elements travel beside the bytes, as
// an attachment: a primitive array or a direct buffer.

namespace onnxjit::java {

/// Thrown to leave native code while a Java exception is pending.
struct JavaException {};

/// JNI returns null when it has raised an exception.
template <class T>
T* checked(T* reference) {
  if (reference == nullptr) throw JavaException();
  return reference;
}

/// Drops the reference to attachment number `index`. A native method has room for sixteen, so the
/// first few are left for its return to drop, at no cost.
inline void drop_attachment(JNIEnv* env, jobject reference, jsize index) {
  constexpr jsize kKept = 4;
  if (index >= kKept) env->DeleteLocalRef(reference);
}

/// The memory of one call. It starts on the stack, so that a small call stays away from malloc.
class Scratch : public std::pmr::monotonic_buffer_resource {
 public:
  Scratch() : monotonic_buffer_resource(&stack_, sizeof stack_) {}

 private:
  std::array<std::byte, 2048> stack_;
};

std::string_view to_bytes(JNIEnv* env, jbyteArray array, Scratch& scratch);
jbyteArray to_java(JNIEnv* env, std::string_view bytes);

class Reader {
 public:
  Reader(JNIEnv* env, Scratch& scratch, jbyteArray bytes, jobjectArray attachments = nullptr)
      : env_(env),
        scratch_(scratch),
        unread_(to_bytes(env, bytes, scratch)),
        attachments_(attachments) {}

  Scratch& scratch() const { return scratch_; }

  int64_t integer() { return number<int64_t>(); }
  double real() { return number<double>(); }
  bool flag() { return integer() != 0; }
  std::string text();
  std::vector<std::string> texts();

  /// The value borrows the direct buffers that are attached, and copies of the arrays in `scratch`.
  Value value();

 private:
  template <class T>
  T number() {
    T result;
    std::memcpy(&result, take(sizeof result), sizeof result);
    return result;
  }

  const char* take(size_t count);
  Value tensor();

  JNIEnv* env_;
  Scratch& scratch_;
  std::string_view unread_;
  jobjectArray attachments_;
  jsize next_attachment_ = 0;
};

class Writer {
 public:
  explicit Writer(Scratch& scratch) : bytes_(&scratch), attachments_(&scratch) {
    bytes_.reserve(kUsualSize);
  }

  void put(std::integral auto number) { append(static_cast<int64_t>(number)); }
  void put(double number) { append(number); }
  void put(std::string_view text);

  /// The value must outlive this writer.
  void put(const oj_value* value);

  template <class T>
  void put(Span<T> items) {
    put(items.size());
    for (const auto& item : items) put(item);
  }

  /// For the C interface's structs of a name and a value.
  void put(const auto& entry)
    requires requires { entry.value; }
  {
    put_all(entry.name, entry.value);
  }

  void put(const oj_port* port);
  void put(const oj_metadata& metadata);
  void put(const oj_stats& stats);
  void put(const oj_step& step);

  void put_all(const auto&... fields) { (put(fields), ...); }

  /// An Object[] of the bytes, followed by the attachments.
  jobjectArray finish(JNIEnv* env) const;

 private:
  static constexpr size_t kUsualSize = 128;

  void append(auto number) { bytes_.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void put_tensor(const oj_value* tensor);

  std::pmr::string bytes_;
  std::pmr::vector<const oj_value*> attachments_;
};

}  // namespace onnxjit::java
