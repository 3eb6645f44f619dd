// The native methods of com.ibm.onnxmlir.OMModel, over the C interface of the library they are in.
#include <jni.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "onnx-mlir/Runtime/OMEntryPoint.h"
#include "onnx-mlir/Runtime/OMSignature.h"
#include "onnx-mlir/Runtime/OMTensorList.h"

extern "C" OMTensorList* run_main_graph(OMTensorList* inputs);

namespace {

using List = std::unique_ptr<OMTensorList, decltype(&omTensorListDestroy)>;

/// Leaves the native method, in which a Java exception is pending.
struct Pending {};

template <class T>
T checked(JNIEnv* env, T result) {
  return env->ExceptionCheck() == JNI_TRUE ? throw Pending{} : result;
}

/// JNI's own strings are not quite UTF-8.
jbyteArray to_bytes(JNIEnv* env, const char* text) {
  if (text == nullptr) return nullptr;
  const auto size = static_cast<jsize>(std::strlen(text));
  jbyteArray bytes = checked(env, env->NewByteArray(size));
  env->SetByteArrayRegion(bytes, 0, size, reinterpret_cast<const jbyte*>(text));
  return bytes;
}

class Call {
 public:
  Call(JNIEnv* env, jclass model) : env_(env), model_(model) {}

  jobjectArray run(jobjectArray buffers, jobjectArray shapes, jintArray types) const {
    std::vector<OMTensor*> places(env_->GetArrayLength(buffers));
    const List inputs(omTensorListCreate(places.data(), std::ssize(places)), omTensorListDestroy);
    if (!inputs) fail(false, "out of memory");
    for (jsize i = 0; i < std::ssize(places); ++i)
      omTensorListGetOmtArray(inputs.get())[i] = borrow(i, buffers, shapes, types);
    const List outputs(run_main_graph(inputs.get()), omTensorListDestroy);
    if (!outputs) fail(errno == EINVAL, omLastError());

    const auto count = static_cast<jsize>(omTensorListGetSize(outputs.get()));
    jclass tensor_class = checked(env_, env_->FindClass("com/ibm/onnxmlir/OMTensor"));
    jobjectArray results = checked(env_, env_->NewObjectArray(count, tensor_class, nullptr));
    for (jsize i = 0; i < count; ++i) {
      checked(env_, env_->PushLocalFrame(4));
      env_->SetObjectArrayElement(results, i, copy(omTensorListGetOmtByIndex(outputs.get(), i)));
      env_->PopLocalFrame(nullptr);
    }
    return results;
  }

  [[noreturn]] void fail(bool is_of_inputs, const std::string& message) const {
    jbyteArray text = to_bytes(env_, message.c_str());
    env_->CallStaticVoidMethod(model_, method("fail", "(Z[B)V"),
                               static_cast<jboolean>(is_of_inputs), text);
    throw Pending{};
  }

 private:
  jmethodID method(const char* name, const char* type) const {
    return checked(env_, env_->GetStaticMethodID(model_, name, type));
  }

  OMTensor* borrow(jsize index, jobjectArray buffers, jobjectArray shapes, jintArray types) const {
    jint type = 0;
    env_->GetIntArrayRegion(types, index, 1, &type);
    auto* sizes = static_cast<jlongArray>(env_->GetObjectArrayElement(shapes, index));
    std::vector<int64_t> shape(env_->GetArrayLength(sizes));
    env_->GetLongArrayRegion(sizes, 0, static_cast<jsize>(shape.size()), shape.data());
    jobject buffer = env_->GetObjectArrayElement(buffers, index);
    void* const data = env_->GetDirectBufferAddress(buffer);
    const int64_t bytes = env_->GetDirectBufferCapacity(buffer);
    env_->DeleteLocalRef(sizes);
    env_->DeleteLocalRef(buffer);

    const std::string name = "input " + std::to_string(index);
    if (type == ONNX_TYPE_STRING) fail(true, name + " is of strings, which Java cannot pass");
    auto needed = static_cast<double>(getDataTypeSize(static_cast<OM_DATA_TYPE>(type)));
    for (const int64_t size : shape) needed *= static_cast<double>(size);
    if (needed > static_cast<double>(bytes))
      fail(true, name + " has " + std::to_string(bytes) + " bytes, too few for its shape");
    return omTensorCreate(data, shape.data(), std::ssize(shape), static_cast<OM_DATA_TYPE>(type));
  }

  jobject copy(const OMTensor* tensor) const {
    const OM_DATA_TYPE type = omTensorGetDataType(tensor);
    if (type == ONNX_TYPE_STRING || omTensorGetBufferSize(tensor) > INT32_MAX)
      fail(false, "Java cannot take an output of strings, or one of more than 2 GB");
    const auto rank = static_cast<jsize>(omTensorGetRank(tensor));
    jlongArray shape = checked(env_, env_->NewLongArray(rank));
    env_->SetLongArrayRegion(shape, 0, rank, omTensorGetShape(tensor));
    jobject elements = checked(
        env_, env_->NewDirectByteBuffer(omTensorGetDataPtr(tensor), omTensorGetBufferSize(tensor)));
    jmethodID copy_output =
        method("copyOutput", "(Ljava/nio/ByteBuffer;[JI)Lcom/ibm/onnxmlir/OMTensor;");
    return checked(env_,
                   env_->CallStaticObjectMethod(model_, copy_output, elements, shape, jint{type}));
  }

  JNIEnv* env_;
  jclass model_;
};

/// Runs the body of a native method, so that no C++ exception leaves it.
template <class Body>
auto guarded(JNIEnv* env, const Body& body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const Pending&) {
    return nullptr;
  } catch (const std::exception& error) {
    env->ThrowNew(env->FindClass("java/lang/OutOfMemoryError"), error.what());
    return nullptr;
  }
}

jbyteArray signature(JNIEnv* env, jstring entry_point, const char* (*query)(const char*)) {
  return guarded(env, [&] {
    const char* name = checked(env, env->GetStringUTFChars(entry_point, nullptr));
    const char* text = query(name);
    env->ReleaseStringUTFChars(entry_point, name);
    return to_bytes(env, text);
  });
}

}  // namespace

extern "C" {

JNIEXPORT jobjectArray Java_com_ibm_onnxmlir_OMModel_main_1graph_1jni(JNIEnv* env, jclass model,
                                                                      jobjectArray buffers,
                                                                      jobjectArray shapes,
                                                                      jintArray types) {
  return guarded(env, [&] { return Call(env, model).run(buffers, shapes, types); });
}

JNIEXPORT jobjectArray Java_com_ibm_onnxmlir_OMModel_query_1entry_1points_1jni(JNIEnv* env,
                                                                               jclass) {
  return guarded(env, [&] {
    int64_t count = 0;
    const char* const* names = omQueryEntryPoints(&count);
    jclass bytes = checked(env, env->FindClass("[B"));
    jobjectArray result =
        checked(env, env->NewObjectArray(static_cast<jsize>(count), bytes, nullptr));
    for (jsize i = 0; i < count; ++i)
      env->SetObjectArrayElement(result, i, to_bytes(env, names[i]));
    return result;
  });
}

JNIEXPORT jbyteArray Java_com_ibm_onnxmlir_OMModel_input_1signature_1jni(JNIEnv* env, jclass,
                                                                         jstring entry_point) {
  return signature(env, entry_point, omInputSignature);
}

JNIEXPORT jbyteArray Java_com_ibm_onnxmlir_OMModel_output_1signature_1jni(JNIEnv* env, jclass,
                                                                          jstring entry_point) {
  return signature(env, entry_point, omOutputSignature);
}
}
