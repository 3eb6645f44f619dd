// What the entry points in a model's object file call, with its image before their own arguments.
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/export/abi/conversion.h"
#include "core/export/library/inputs.h"
#include "core/export/library/model.h"
#include "onnx-mlir/Runtime/OMEntryPoint.h"

using namespace oj;

namespace {

// An array, since a destructor for each thread would keep the library from being unloaded.
thread_local std::array<char, 1024> last_error;

int complain(const std::exception& error, int code, bool on_output = false) {
  std::snprintf(last_error.data(), last_error.size(), "%s", error.what());
  std::FILE* const stream = on_output ? stdout : stderr;
  std::fprintf(stream, "%s%s\n", on_output ? "" : "onnxjit error: ", error.what());
  std::fflush(stream);
  return code;
}

/// Reports the exception that is being handled, and returns its value for errno.
int report_failure() noexcept {
  try {
    throw;
  } catch (const WrongInputs& error) {
    return complain(error, EINVAL, /*on_output=*/true);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Unsupported) return complain(error, EPERM);
    return complain(error, std::strstr(error.what(), "out of memory") != nullptr ? ENOMEM : EINVAL);
  } catch (const std::system_error& error) {
    return complain(error, error.code().value());
  } catch (const std::bad_alloc& error) {
    return complain(error, ENOMEM);
  } catch (const std::exception& error) {
    return complain(error, EINVAL);
  }
}

bool is_entry_point(const ModelImage& image, const char* name) {
  for (const char* const* entry = image.entry_points; name != nullptr && *entry != nullptr;
       ++entry) {
    if (std::strcmp(*entry, name) == 0) return true;
  }
  return false;
}

}  // namespace

extern "C" {

const char* omLastError() { return last_error.data(); }

OMTensorList* onnxjit_run_main_graph(const ModelImage* image, const OMTensorList* inputs) try {
  const std::shared_ptr<const Model> model = Model::of(*image);
  TensorList outputs = hand_over(model->run(borrow_inputs(inputs, model->program())));
  errno = 0;
  return outputs.release();
} catch (const std::exception&) {
  errno = report_failure();
  return nullptr;
}

const char* const* onnxjit_omQueryEntryPoints(const ModelImage* image, int64_t* count) {
  if (count != nullptr) {
    for (*count = 0; image->entry_points[*count] != nullptr;) ++*count;
  }
  return image->entry_points;
}

const char* onnxjit_omInputSignature(const ModelImage* image, const char* entry_point) {
  return is_entry_point(*image, entry_point) ? image->input_signature : nullptr;
}

const char* onnxjit_omOutputSignature(const ModelImage* image, const char* entry_point) {
  return is_entry_point(*image, entry_point) ? image->output_signature : nullptr;
}

void onnxjit_OMInstrumentInit(const ModelImage* image) try {
  start_report(image->is_report_numbered != 0);
} catch (const std::exception&) {
  errno = report_failure();
}

void onnxjit_OMInstrumentPoint(const ModelImage* image, const char* operation, int64_t tag,
                               const char* node) try {
  report_point(operation != nullptr ? operation : "", node != nullptr ? node : "",
               static_cast<unsigned>(tag), image->is_report_numbered != 0);
} catch (const std::exception&) {
  errno = report_failure();
}
}
