#include "bindings/python/native/records.h"

namespace onnxjit::python {
namespace {

using namespace py::literals;

py::object record_class(const char* name) { return package_attribute("_records", name); }

py::object scalar(const char* text) { return text ? py::object(decode(text)) : py::none(); }
py::object scalar(int64_t number) { return py::int_(number); }
py::object scalar(double number) { return py::float_(number); }

template <class Entry>
py::dict to_dict(const Entry* entries, size_t count) {
  py::dict dict;
  for (const Entry& entry : Span(entries, count)) dict[decode(entry.name)] = scalar(entry.value);
  return dict;
}

py::object to_dtype(oj_dtype dtype) {
  if (dtype == OJ_UNDEFINED) return py::none();
  return package_attribute("_dtypes", "numpy_dtype")(oj_dtype_name(dtype));
}

py::object to_shape(const oj_port& port) {
  if (port.rank < 0) return py::none();
  py::list shape;
  for (int64_t axis = 0; axis < port.rank; ++axis) {
    const char* name = *port.dim_names[axis] == '\0' ? nullptr : port.dim_names[axis];
    shape.append(port.shape[axis] >= 0 ? scalar(port.shape[axis]) : scalar(name));
  }
  return shape;
}

const char* kind_name(oj_kind kind) {
  if (kind == OJ_SEQUENCE) return "sequence";
  return kind == OJ_MAP ? "map" : "tensor";
}

}  // namespace

py::object to_record(const oj_port& port) {
  return record_class("Port")("name"_a = decode(port.name), "type"_a = decode(port.type),
                              "dtype"_a = to_dtype(port.dtype), "shape"_a = to_shape(port),
                              "kind"_a = kind_name(port.kind), "optional"_a = port.optional,
                              "key_dtype"_a = to_dtype(port.key_dtype));
}

py::object to_record(const oj_metadata& metadata) {
  return record_class("Metadata")(
      "producer_name"_a = decode(metadata.producer_name),
      "producer_version"_a = decode(metadata.producer_version),
      "graph_name"_a = decode(metadata.graph_name),
      "graph_description"_a = decode(metadata.graph_description),
      "domain"_a = decode(metadata.domain), "description"_a = decode(metadata.description),
      "model_version"_a = metadata.model_version, "ir_version"_a = metadata.ir_version,
      "opsets"_a = to_dict(metadata.opsets, metadata.opset_count),
      "properties"_a = to_dict(metadata.properties, metadata.property_count),
      "operators"_a = to_dict(metadata.operators, metadata.operator_count));
}

py::object to_record(const oj_stats& stats) {
  return record_class("Stats")(
      "cache_hit"_a = stats.cache_hit, "kernels_compiled"_a = stats.kernels_compiled,
      "variants"_a = stats.variants, "weight_bytes"_a = stats.weight_bytes,
      "workspace_bytes"_a = stats.workspace_bytes, "flops"_a = stats.flops,
      "load_seconds"_a = to_dict(stats.load_seconds, stats.phase_count), "runs"_a = stats.runs,
      "errors"_a = stats.errors, "runs_in_flight"_a = stats.runs_in_flight,
      "runs_queued"_a = stats.runs_queued, "run_seconds"_a = stats.run_seconds);
}

py::object to_record(const oj_cache_item& item) {
  return record_class("CacheItem")("path"_a = decode(item.path), "kind"_a = item.kind,
                                   "model"_a = decode(item.model), "cpu"_a = decode(item.cpu),
                                   "bytes"_a = item.bytes, "last_used"_a = item.last_used);
}

py::object to_record(const oj_step& step) {
  py::list nodes;
  for (const char* node : Span(step.nodes, step.node_count)) nodes.append(decode(node));
  return record_class("Step")(
      "name"_a = decode(step.name), "nodes"_a = nodes, "result"_a = decode(step.result),
      "start_seconds"_a = step.start_seconds, "seconds"_a = step.seconds, "flops"_a = step.flops,
      "bytes"_a = step.bytes, "plan"_a = step.plan, "tasks"_a = step.tasks);
}

py::object to_record(const oj_option_info& option) {
  return record_class("OptionInfo")(
      "name"_a = option.name, "value_name"_a = scalar(option.value_name),
      "environment"_a = scalar(option.environment), "help"_a = option.help);
}

py::object to_record(const SystemMetadata& system) {
  py::list devices;
  for (const Device& device : system.devices) {
    py::list features;
    for (const char* feature : Span(device.features, device.feature_count))
      features.append(decode(feature));
    devices.append(record_class("Device")(
        "name"_a = decode(device.name), "kind"_a = device.kind, "backend"_a = device.backend,
        "driver"_a = decode(device.driver), "memory"_a = device.memory, "features"_a = features));
  }
  return record_class("SystemMetadata")(
      "num_hosts"_a = system.num_hosts, "num_cores"_a = system.num_cores,
      "num_of_cores_per_host"_a = system.num_of_cores_per_host, "devices"_a = devices);
}

py::list to_records(const std::vector<PlacedNode>& nodes) {
  const py::object make = record_class("PlacedNode");
  py::list records;
  for (const PlacedNode& node : nodes)
    records.append(make(decode(node.type), decode(node.name), node.device, node.reason));
  return records;
}

}  // namespace onnxjit::python
