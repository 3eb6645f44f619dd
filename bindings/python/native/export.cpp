#include "bindings/python/native/export.h"

#include <onnxjit.hpp>

#include <string>
#include <vector>

#include "bindings/python/native/callbacks.h"

namespace onnxjit::python {
namespace {

/// `fields` are those of oj_export_settings.
void export_model(const std::string& path, Options& options, const py::kwargs& fields) {
  const std::string output = encode(fields["output"]);
  const std::string stage = encode(fields["stage"]);
  const std::string tag = encode(fields["tag"]);
  const std::string constants_output = encode(fields["constants_output"]);
  std::vector<const char*> assumed;
  for (const py::handle item : fields["assumed"])
    assumed.push_back(item.cast<std::string_view>().data());
  const oj_export_settings settings{
      .struct_size = sizeof settings,
      .output = detail::c_string(output),
      .stage = detail::c_string(stage),
      .tag = detail::c_string(tag),
      .portable = fields["portable"].cast<bool>(),
      .threads = fields["threads"].cast<int>(),
      .constants_output = detail::c_string(constants_output),
      .small_constant_bytes = fields["small_constant_bytes"].cast<int64_t>(),
      .most_embedded_bytes = fields["most_embedded_bytes"].cast<int64_t>(),
      .assumed = assumed.data(),
      .assumed_count = assumed.size()};
  interruptibly(options, [&] {
    check(oj_export(detail::c_string(path), options.get(), &settings));
    return true;
  });
}

}  // namespace

void define_export(py::module_& module) { module.def("export", export_model); }

}  // namespace onnxjit::python
