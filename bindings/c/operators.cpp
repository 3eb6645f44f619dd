// The caller's own operators.
#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"

using namespace oj;
using namespace oj::c;

namespace {

using Definition = std::shared_ptr<const oj_operator>;

oj_tensor_type to_c(const TensorType& type) {
  oj_tensor_type result{static_cast<oj_dtype>(type.dtype), -1};
  if (type.shape && type.shape->size() <= OJ_MAX_RANK) {
    result.rank = std::ssize(*type.shape);
    std::ranges::copy(*type.shape, result.shape);
  }
  return result;
}

TensorType from_c(const oj_tensor_type& type) {
  if (type.rank > OJ_MAX_RANK) invalid_model("its shape rule gave the rank {}", type.rank);
  TensorType result{dtype_from_number(type.dtype).value_or(DType::Undefined)};
  if (type.rank >= 0) result.shape.emplace(type.shape, type.shape + type.rank);
  return result;
}

/// A node as C sees it, with all that it points to.
class NodeView {
 public:
  explicit NodeView(CustomNode node) : source_(std::move(node)) {
    for (const auto& [name, value] : source_.attributes) {
      attribute_names_.push_back(name.c_str());
      values_.emplace_back(value.clone());
    }
    attributes_ = map_to_vector(values_, wrap);
    view_ = {source_.name.c_str(), source_.opset,     inputs_.data(),  types_.data(),
             inputs_.size(),       outputs_.data(),   outputs_.size(), attribute_names_.data(),
             attributes_.data(),   attributes_.size()};
  }
  NodeView(const NodeView&) = delete;
  NodeView& operator=(const NodeView&) = delete;

  const oj_node* get() const { return &view_; }

 private:
  CustomNode source_;
  std::vector<const char*> inputs_ =
      map_to_vector(source_.inputs, std::mem_fn(&std::string::c_str));
  std::vector<const char*> outputs_ =
      map_to_vector(source_.outputs, std::mem_fn(&std::string::c_str));
  std::vector<oj_tensor_type> types_ = map_to_vector(source_.input_types, to_c);
  std::vector<const char*> attribute_names_;
  std::vector<Datum> values_;
  std::vector<const oj_value*> attributes_;
  oj_node view_{};
};

class Kernel {
 public:
  Kernel(Definition definition, const CustomNode& node)
      : definition_(std::move(definition)), node_(node) {
    if (definition_->make_kernel == nullptr) return;
    try {
      throw_status(definition_->make_kernel(definition_->context, node_.get(), &state_),
                   ErrorKind::InvalidModel);
    } catch (const Error& error) {
      const std::string& name =
          node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
      throw error.about(format("{} '{}'", definition_->name, name));
    }
  }
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() {
    if (definition_->free_kernel) definition_->free_kernel(definition_->context, state_);
  }

  std::vector<Datum> run(std::span<Datum> inputs) const {
    const auto handles = map_to_vector(inputs, [](const Datum& input) {
      return input.kind == Datum::Kind::None ? nullptr : wrap(input);
    });
    std::vector<oj_value*> outputs(node_.get()->output_count);
    std::vector<Datum> results(outputs.size());
    oj_status* const status =
        definition_->run(definition_->context, state_, node_.get(), handles.data(), outputs.data());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] != nullptr) results[i] = *unwrap(outputs[i]);
      oj_value_free(outputs[i]);
    }
    throw_status(status, ErrorKind::Run);
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].kind != Datum::Kind::Tensor) run_failure("it gave no tensor for output {}", i);
    }
    return results;
  }

 private:
  Definition definition_;
  NodeView node_;
  void* state_ = nullptr;
};

/// Its own copy of a definition, which frees the context once that has been handed over.
struct Owner {
  oj_operator definition;
  std::string name;
  bool has_context = false;

  ~Owner() {
    if (has_context && definition.free_context) definition.free_context(definition.context);
  }
};

}  // namespace

oj_status* oj_options_add_operator(oj_options* options, const oj_operator* definition) {
  return guarded([&] {
    std::vector<CustomOperator>& known = required(options, "options")->options.custom_operators;
    if (required(definition, "definition")->struct_size != sizeof *definition) {
      invalid_input("struct_size must be sizeof(oj_operator), {} in this library, but is {}",
                    sizeof *definition, definition->struct_size);
    }
    required(definition->infer, "infer");
    required(definition->run, "run");
    const auto owner = std::make_shared<Owner>();
    owner->definition = *definition;
    owner->definition.name = (owner->name = required(definition->name, "name")).c_str();
    if (std::ranges::count(known, owner->name, &CustomOperator::name) > 0)
      invalid_input("the operator '{}' has already been added", owner->name);

    const Definition shared(owner, &owner->definition);
    const auto infer = [shared](const CustomNode& node) {
      std::vector<oj_tensor_type> types(node.outputs.size(), {OJ_UNDEFINED, -1});
      throw_status(shared->infer(shared->context, NodeView(node).get(), types.data()),
                   ErrorKind::InvalidModel);
      return map_to_vector(types, from_c);
    };
    const auto prepare = [shared](const CustomNode& node) -> Routine {
      return [kernel = std::make_shared<const Kernel>(shared, node)](
                 std::span<Datum> inputs, const RoutineContext&) { return kernel->run(inputs); };
    };
    known.push_back({owner->name, definition->version ? definition->version : "", infer, prepare});
    owner->has_context = true;
  });
}
