#include "bindings/c/boundary.h"

#include <memory>
#include <new>
#include <string>

struct oj_status {
  oj_error_kind kind;
  std::string message;
};

namespace oj::c {
namespace {

// Reporting this must not allocate, and the text is short enough that it never does.
oj_status out_of_memory{OJ_RUN_ERROR, "out of memory"};

oj_error_kind to_c(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidModel: return OJ_INVALID_MODEL;
    case ErrorKind::Unsupported: return OJ_UNSUPPORTED;
    case ErrorKind::InvalidInput: return OJ_INVALID_INPUT;
    case ErrorKind::Run: return OJ_RUN_ERROR;
    case ErrorKind::Cancelled: return OJ_CANCELLED;
    case ErrorKind::Internal: break;
  }
  return OJ_INTERNAL_ERROR;
}

oj_status* allocate_current_status() {
  try {
    throw;
  } catch (const Error& error) {
    return new oj_status{to_c(error.kind()), error.what()};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::length_error&) {  // A container was asked for more than any memory.
    return &out_of_memory;
  } catch (const std::exception& error) {
    return new oj_status{OJ_INTERNAL_ERROR, format("internal error: {}", error.what())};
  } catch (...) {
    return new oj_status{OJ_INTERNAL_ERROR, "internal error: an exception of unknown type"};
  }
}

}  // namespace

oj_status* current_status() noexcept {
  try {
    return allocate_current_status();
  } catch (...) {
    return &out_of_memory;
  }
}

void throw_status(oj_status* status, ErrorKind kind) {
  const std::unique_ptr<oj_status, void (*)(oj_status*)> owner(status, oj_status_free);
  if (status == nullptr) return;
  throw Error(status->kind == OJ_UNSUPPORTED ? ErrorKind::Unsupported : kind, status->message);
}

void null_argument(const char* name) { invalid_input("the argument '{}' must not be NULL", name); }

}  // namespace oj::c

oj_error_kind oj_status_kind(const oj_status* status) { return status ? status->kind : OJ_OK; }

const char* oj_status_message(const oj_status* status) {
  return status ? status->message.c_str() : nullptr;
}

oj_status* oj_status_create(oj_error_kind kind, const char* message) {
  try {
    return new oj_status{kind, message != nullptr ? message : ""};
  } catch (...) {
    return &oj::c::out_of_memory;
  }
}

void oj_status_free(oj_status* status) {
  if (status != &oj::c::out_of_memory) delete status;
}
