// Most changes to a model's bytes only break its encoding. These keep that, and break its meaning.
#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>
#include <cstring>
#include <random>

#include "tests/fuzz/fuzzing.h"

namespace oj {
namespace {

constexpr auto kEdgeIntegers = std::to_array<int64_t>(
    {0, -1, 65, 1000, INT32_MAX, INT32_MIN, int64_t{1} << 32, int64_t{1} << 48, int64_t{1} << 62,
     kInt64Max, kInt64Min, kInt64Min + 1});
constexpr auto kEdgeReals =
    std::to_array<float>({0, -1, 0.3F, 1e-40F, 1e10F, -1e30F, INFINITY, -INFINITY, NAN});

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  bool one_in(size_t count) { return below(count) == 0; }

  void change(onnx::ModelProto& model) {
    if (auto* opset = one_in(12) ? pick(model.mutable_opset_import()) : nullptr)
      return opset->set_version(static_cast<int64_t>(below(30)));
    change(*model.mutable_graph());
  }

 private:
  size_t below(size_t count) { return random_() % count; }

  template <class List>
  auto pick(List* list) -> decltype(list->Mutable(0)) {
    return list->empty() ? nullptr : list->Mutable(static_cast<int>(below(list->size())));
  }

  void change(int64_t& number) {
    number = one_in(3) ? kEdgeIntegers[below(kEdgeIntegers.size())]
                       : static_cast<int64_t>(below(12)) - 3;
  }
  void change(float& number) { number = kEdgeReals[below(kEdgeReals.size())]; }

  /// Changes an item, or the number of them.
  template <class List>
  void change_list(List* list) {
    if (list->empty() || one_in(6)) return change(*list->Add());
    if (one_in(6)) return list->RemoveLast();
    change(*pick(list));
  }

  void change(onnx::TensorShapeProto::Dimension& dim) {
    if (one_in(3)) return dim.set_dim_param(one_in(2) ? "n" : "");
    int64_t size = 0;
    change(size);
    dim.set_dim_value(size);
  }

  void change(onnx::ValueInfoProto& port) {
    auto* type = port.mutable_type()->mutable_tensor_type();
    if (one_in(5)) return type->set_elem_type(static_cast<int>(below(28)));
    change_list(type->mutable_shape()->mutable_dim());
  }

  template <class T>
  void change_raw(std::string& bytes) {
    T number{};
    change(number);
    if (bytes.size() >= sizeof(T))
      std::memcpy(&bytes[below(bytes.size() / sizeof(T)) * sizeof(T)], &number, sizeof(T));
  }

  void change(onnx::TensorProto& tensor) {
    if (one_in(4)) return reshape(tensor);
    if (auto* number = pick(tensor.mutable_int64_data())) return change(*number);
    if (auto* number = pick(tensor.mutable_float_data())) return change(*number);
    if (tensor.data_type() == onnx::TensorProto::FLOAT)
      return change_raw<float>(*tensor.mutable_raw_data());
    change_raw<int64_t>(*tensor.mutable_raw_data());
  }

  /// Gives the tensor another shape, and as many bytes as that takes.
  void reshape(onnx::TensorProto& tensor) {
    const auto count = [&] {
      int64_t product = 1;
      for (const int64_t size : tensor.dims()) product = saturating_mul(product, size);
      return product;
    };
    const int64_t width = std::ssize(tensor.raw_data()) / std::max<int64_t>(count(), 1);
    change_list(tensor.mutable_dims());
    if (count() >= 0 && count() < 1000) tensor.mutable_raw_data()->resize(count() * width);
  }

  void change(onnx::AttributeProto& attribute) {
    using Attribute = onnx::AttributeProto;
    int64_t integer = 0;
    float real = 0;
    change(integer);
    change(real);
    switch (attribute.type()) {
      case Attribute::INT: return attribute.set_i(integer);
      case Attribute::FLOAT: return attribute.set_f(real);
      case Attribute::INTS: return change_list(attribute.mutable_ints());
      case Attribute::FLOATS: return change_list(attribute.mutable_floats());
      case Attribute::TENSOR: return change(*attribute.mutable_t());
      case Attribute::GRAPH: return change(*attribute.mutable_g());
      default: return attribute.mutable_strings()->Clear();
    }
  }

  /// Adds one of the attributes that the operator may have.
  void add_attribute(onnx::NodeProto& node) {
    const auto* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), node.domain());
    if (schema == nullptr || schema->attributes().empty()) return;
    auto entry = schema->attributes().begin();
    std::advance(entry, below(schema->attributes().size()));
    onnx::AttributeProto& added = *node.add_attribute();
    added.set_name(entry->first);
    added.set_type(entry->second.type);
    change(added);
  }

  std::string any_name(onnx::GraphProto& graph) {
    if (auto* port = one_in(3) ? pick(graph.mutable_input()) : nullptr) return port->name();
    if (auto* weight = one_in(2) ? pick(graph.mutable_initializer()) : nullptr)
      return weight->name();
    const auto* output = pick(pick(graph.mutable_node())->mutable_output());
    return output == nullptr || one_in(3) ? "" : *output;
  }

  void change(onnx::NodeProto& node, onnx::GraphProto& graph) {
    if (auto* attribute = one_in(3) ? nullptr : pick(node.mutable_attribute()))
      return change(*attribute);
    if (one_in(2)) return add_attribute(node);
    if (one_in(6)) return node.add_output(format("extra{}", below(100)));
    if (node.input().empty() || one_in(4)) return node.add_input(any_name(graph));
    if (one_in(4)) return node.mutable_input()->RemoveLast();
    *pick(node.mutable_input()) = any_name(graph);
  }

  void change(onnx::GraphProto& graph) {
    if (auto* port = one_in(3) ? pick(graph.mutable_input()) : nullptr) return change(*port);
    if (auto* weight = one_in(3) ? pick(graph.mutable_initializer()) : nullptr)
      return change(*weight);
    if (!graph.output().empty() && one_in(30)) return graph.mutable_output()->RemoveLast();
    if (auto* node = pick(graph.mutable_node())) change(*node, graph);
  }

  std::mt19937 random_;
};

}  // namespace
}  // namespace oj

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  oj::Mutator mutator(seed);
  onnx::ModelProto model;
  if (mutator.one_in(6) || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, capacity);
  mutator.change(model);
  return model.SerializeToArray(data, static_cast<int>(capacity)) ? model.ByteSizeLong() : size;
}
