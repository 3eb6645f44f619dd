#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "core/base/util.h"

using namespace oj;
using namespace oj::c;

oj_status* oj_options_create(oj_options** options) {
  return create(options, [] { return new oj_options{Options::defaults()}; });
}

void oj_options_free(oj_options* options) { delete options; }

oj_status* oj_options_set(oj_options* options, const char* name, const char* value) {
  return guarded([&] {
    required(options, "options")->options.set(required(name, "name"), required(value, "value"));
  });
}

oj_status* oj_options_set_flags(oj_options* options, const char* flags) {
  return guarded(
      [&] { required(options, "options")->options.set_flags(required(flags, "flags")); });
}

oj_status* oj_options_set_initializer(oj_options* options, const char* name, const oj_value* value,
                                      bool is_required) {
  return guarded([&] {
    const Datum& datum = *unwrap(required(value, "value"));
    if (datum.kind != Datum::Kind::Tensor)
      invalid_input("the value of an initializer must be a tensor, but got {}", datum);
    required(options, "options")->given.initializers[required(name, "name")] = {datum.tensor,
                                                                                is_required};
  });
}

oj_status* oj_options_set_file(oj_options* options, const char* name, const void* bytes,
                               size_t size) {
  return guarded([&] {
    const auto content = required(static_cast<const char*>(bytes), size, "bytes");
    required(options, "options")->given.files[required(name, "name")] = {content.data(), size};
  });
}

const oj_option_info* oj_option_at(size_t index) {
  static const auto* const table =
      new std::vector(map_to_vector(option_table(), [](const OptionInfo& row) {
        return oj_option_info{row.name, row.value_name, row.environment, row.help};
      }));
  return index < table->size() ? &(*table)[index] : nullptr;
}
