#pragma once

#include <onnxjit.hpp>

#include "bindings/python/native/support.h"

namespace onnxjit::python {

/// The C interface's structs as the classes of `onnxjit._records`.
py::object to_record(const oj_port& port);
py::object to_record(const oj_metadata& metadata);
py::object to_record(const oj_stats& stats);
py::object to_record(const oj_cache_item& item);
py::object to_record(const oj_step& step);
py::object to_record(const oj_option_info& option);
py::object to_record(const SystemMetadata& system);
py::list to_records(const std::vector<PlacedNode>& nodes);

}  // namespace onnxjit::python
