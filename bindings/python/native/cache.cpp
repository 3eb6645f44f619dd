#include "bindings/python/native/cache.h"

#include <string>

#include "bindings/python/native/callbacks.h"
#include "bindings/python/native/records.h"

namespace onnxjit::python {
namespace {

py::object warm(py::handle path, Options& options) {
  const std::string text = encode(path);
  return to_record(*interruptibly(options, [&] {
    return detail::create<oj_stats>(oj_cache_warm, detail::c_string(text), options.get());
  }));
}

py::str folder(const Options& options) {
  return decode(Value::make(oj_cache_folder, options.get()).strings().front());
}

py::list list_items(const Options& options) {
  py::list items;
  const auto add = [](void* list, const oj_cache_item* item) {
    static_cast<py::list*>(list)->append(to_record(*item));
  };
  check(oj_cache_list(options.get(), add, &items));
  return items;
}

void prune(const Options& options) {
  check(without_gil([&] { return oj_cache_prune(options.get()); }));
}

}  // namespace

void define_cache(py::module_& module) {
  module.def("cache_warm", warm);
  module.def("cache_folder", folder);
  module.def("cache_list", list_items);
  module.def("cache_prune", prune);
}

}  // namespace onnxjit::python
