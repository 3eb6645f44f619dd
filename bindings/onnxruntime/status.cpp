#include "bindings/onnxruntime/status.h"

#include "bindings/onnxruntime/table.h"

namespace onnxjit::ort {
namespace {

// Reporting this must not allocate, and the text is short enough that it never does.
OrtStatus out_of_memory{ErrorCode::Fail, "out of memory"};

OrtStatus* create_status(ErrorCode code, const char* message) noexcept try {
  return new OrtStatus{code, message != nullptr ? message : ""};
} catch (...) {
  return &out_of_memory;
}

void free_status(OrtStatus* status) {
  if (status != &out_of_memory) delete status;
}

ErrorCode code_of(const Error& error) {
  const std::string_view message = error.what();
  const auto says = [&](std::string_view words) { return message.find(words) != message.npos; };
  switch (error.kind()) {
    case OJ_INVALID_MODEL:
      return says("not an ONNX model") ? ErrorCode::InvalidProtobuf : ErrorCode::InvalidGraph;
    case OJ_UNSUPPORTED: return ErrorCode::NotImplemented;
    case OJ_INVALID_INPUT:
      return message.ends_with(") is missing") ? ErrorCode::Fail : ErrorCode::InvalidArgument;
    case OJ_RUN_ERROR:
      return says("an index is out of range") && !message.starts_with("GatherElements ")
                 ? ErrorCode::InvalidArgument
                 : ErrorCode::Fail;
    default: return ErrorCode::Fail;
  }
}

}  // namespace

void fail(ErrorCode code, const std::string& message) { throw Failure(code, message); }

void not_implemented(const std::string& what) {
  fail(ErrorCode::NotImplemented, "onnxjit does not implement " + what);
}

OrtStatus* current_status() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return create_status(failure.code, failure.what());
  } catch (const Error& error) {
    return create_status(code_of(error), error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return create_status(ErrorCode::RuntimeException, error.what());
  } catch (...) {
    return create_status(ErrorCode::Fail, "an exception of unknown type");
  }
}

void throw_status(OrtStatus* status) {
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owner(status, free_status);
  if (status != nullptr && status->code != ErrorCode::Ok) fail(status->code, status->message);
}

Entries status_entries() {
  return {
      plain("CreateStatus", create_status),
      plain("GetErrorCode",
            [](const OrtStatus* status) { return status ? status->code : ErrorCode::Ok; }),
      plain("GetErrorMessage",
            [](const OrtStatus* status) { return status ? status->message.c_str() : ""; }),
      plain("ReleaseStatus", free_status),
  };
}

}  // namespace onnxjit::ort
