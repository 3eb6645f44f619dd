#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

#include "core/ir/value.h"
#include "core/runtime/signature.h"
#include "core/runtime/source_node.h"

// Plain readings of ONNX's messages.

namespace oj {

using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Opsets = std::map<std::string, int64_t>;

/// "" for either spelling of the default domain.
std::string domain_of(const std::string& name);

/// "Conv", or "ai.onnx.ml.Scaler".
std::string operator_name(const onnx::NodeProto& node);

SourceNode identify(const onnx::NodeProto& node);

Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);

/// What is declared of a value. Throws Unsupported for nestings that no operator takes.
Port read_port(const std::string& name, const onnx::TypeProto& type);

/// The type of a value that fits `port`, with no sizes assumed: a tensor comes as Unranked.
Type loose_type(const Port& port);

onnx::TypeProto to_proto(const Type& type);

Metadata read_metadata(const onnx::ModelProto& model);

/// Calls `function` on each of `nodes` and on the nodes of their sub-graphs.
void for_each_node(const NodeList& nodes, FunctionRef<void(const onnx::NodeProto&)> function);

/// The positions of `nodes` in an order in which they can run, as near to their own as may be.
/// Throws InvalidModel if there is a cycle.
std::vector<int> sort_nodes(const NodeList& nodes);

}  // namespace oj
