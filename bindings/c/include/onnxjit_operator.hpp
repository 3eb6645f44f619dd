// Operators of one's own, for onnxjit.hpp.
#pragma once

#include <map>

#include "onnxjit.hpp"

namespace onnxjit {

/// As oj_tensor_type. Without a shape, only a run tells the rank.
struct TensorType {
  oj_dtype dtype = OJ_UNDEFINED;
  std::optional<Shape> shape;
};

/// One node of such an operator.
struct Node {
  explicit Node(const oj_node& node)
      : name(node.name),
        opset(node.opset),
        inputs(node.input_names, node.input_names + node.input_count),
        outputs(node.output_names, node.output_names + node.output_count) {
    for (const oj_tensor_type& type : Span(node.input_types, node.input_count)) {
      input_types.push_back({type.dtype, std::nullopt});
      if (type.rank >= 0) input_types.back().shape.emplace(type.shape, type.shape + type.rank);
    }
    for (size_t i = 0; i < node.attribute_count; ++i)
      attributes.emplace(node.attribute_names[i], Value::share(node.attributes[i]));
  }

  std::string name;
  int64_t opset;
  std::vector<std::string> inputs;  ///< These two are empty where one is left out.
  std::vector<std::string> outputs;
  std::vector<TensorType> input_types;
  std::map<std::string, Value> attributes;
};

/// Computes a node's outputs, on any number of threads at once. Its inputs last only for the call,
/// must not be written to, and are none where they are left out.
using Kernel = std::function<std::vector<Value>(const std::vector<Value>& inputs)>;

/// As oj_operator. What its functions throw becomes an error that names the node.
struct Operator {
  std::string name;
  std::function<std::vector<TensorType>(const Node&)> infer;
  std::function<Kernel(const Node&)> make_kernel;
  std::string version{};
};

namespace detail {

template <class Body>
oj_status* reporting(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return oj_status_create(error.kind(), error.what());
  } catch (const std::exception& error) {
    return oj_status_create(OJ_RUN_ERROR, error.what());
  } catch (...) {
    return oj_status_create(OJ_RUN_ERROR, "it threw an exception of unknown type");
  }
}

template <class T>
std::vector<T> one_for_each_output(std::vector<T> results, const oj_node& node) {
  if (results.size() == node.output_count) return results;
  throw RunError("it gave " + std::to_string(results.size()) + " results, but the node has " +
                 std::to_string(node.output_count) + " outputs");
}

inline oj_status* infer_outputs(void* context, const oj_node* node, oj_tensor_type* outputs) {
  return reporting([&] {
    const auto types = static_cast<const Operator*>(context)->infer(Node(*node));
    for (const TensorType& type : one_for_each_output(types, *node)) {
      *outputs = {type.dtype, -1, {}};
      if (type.shape && type.shape->size() <= OJ_MAX_RANK) {
        outputs->rank = static_cast<int64_t>(type.shape->size());
        std::copy(type.shape->begin(), type.shape->end(), outputs->shape);
      }
      ++outputs;
    }
  });
}

inline oj_status* make_kernel(void* context, const oj_node* node, void** kernel) {
  return reporting([&] {
    *kernel = new Kernel(static_cast<const Operator*>(context)->make_kernel(Node(*node)));
  });
}

inline oj_status* run_kernel(void*, void* kernel, const oj_node* node,
                             const oj_value* const* inputs, oj_value** outputs) {
  return reporting([&] {
    const auto values = collect(Span(inputs, node->input_count), [](const oj_value* input) {
      return input != nullptr ? Value::share(input) : Value();
    });
    for (Value& result : one_for_each_output((*static_cast<const Kernel*>(kernel))(values), *node))
      *outputs++ = result.release();
  });
}

}  // namespace detail

/// Lets the models that are loaded with `options` use `definition`.
inline void add_operator(oj_options* options, Operator definition) {
  auto owned = std::make_unique<Operator>(std::move(definition));
  const oj_operator in_c{sizeof(oj_operator),
                         detail::c_string(owned->name),
                         owned->version.empty() ? nullptr : detail::c_string(owned->version),
                         owned.get(),
                         detail::infer_outputs,
                         detail::run_kernel,
                         detail::make_kernel,
                         [](void*, void* kernel) { delete static_cast<Kernel*>(kernel); },
                         [](void* context) { delete static_cast<Operator*>(context); }};
  check(oj_options_add_operator(options, &in_c));
  [[maybe_unused]] const Operator* freed_by_the_library = owned.release();
}

inline void add_operator(Options& options, Operator definition) {
  add_operator(options.get(), std::move(definition));
}

}  // namespace onnxjit
