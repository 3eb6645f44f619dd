#include "core/ir/print.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/ir/product_plan.h"

namespace oj {
namespace {

constexpr std::array kReductionNames{"sum", "product", "min", "max", "fused_sum", "dot"};

class Printer {
 public:
  std::string take() { return std::move(text_); }

  void print(const Graph& graph, std::string_view title) {
    line("{}({}):", title, declarations(graph.parameters));
    ++depth_;
    for (const Node& node : graph.nodes) print(node);
    line("{} {}", graph.stops ? "stop" : "return", names(graph.results));
    --depth_;
  }

  void print(const Kernel& kernel) {
    const auto typed = [&](const Value& value) {
      return format("{}: {}", name(value), value.dtype());
    };
    line("kernel({}; {}):", join(kernel.buffers, ", ", typed), join(kernel.parameters));
    ++depth_;
    for (size_t i = 0; i < kernel.local_sizes.size(); ++i) {
      line("local {}[{}]", typed(kernel.body.locals[i]), text(kernel.local_sizes[i]));
    }
    print(kernel.body);
    --depth_;
  }

  void print(const Compute& compute) {
    uses_.clear();
    shared_.clear();
    for (const Expr& root : compute.expressions()) ++uses_[root->hash];
    visit(compute.expressions(), [&](const Expr& expr) {
      for (const Expr& operand : expr->operands) ++uses_[operand->hash];
    });
    const std::string condition = compute.condition == 1 ? "" : " if " + text(compute.condition);
    line("for {}{}:", compute.axes.empty() ? "once" : loops(compute.axes), condition);
    ++depth_;
    for (const Store& store : compute.stores) {
      const std::string value = text(store.value);
      const std::string mask = store.mask.is(1) ? "" : " if " + text(store.mask);
      const std::string target = name(store.target);
      line("{}[{}] = {}{}", target, text(store.coordinates), value, mask);
    }
    --depth_;
  }

 private:
  template <class... Args>
  void line(std::string_view pattern, const Args&... arguments) {
    text_ += std::string(2 * depth_, ' ') + format(pattern, arguments...) + "\n";
  }

  std::string leaf_name(const Atom& leaf) {
    if (!leaf.name.empty()) return leaf.name;
    const bool is_variable = leaf.kind == Atom::Kind::Variable;
    auto& numbers = is_variable ? variables_ : symbols_;
    return format("{}{}", is_variable ? "i" : "s",
                  numbers.emplace(leaf.id, numbers.size()).first->second);
  }

  std::string text(const Dim& dim) {
    return to_string(dim, [&](const Atom& leaf) { return leaf_name(leaf); });
  }
  std::string text(const std::vector<Dim>& dims) {
    return join(dims, ", ", [&](const Dim& dim) { return text(dim); });
  }

  std::string name(const Value& value) {
    if (!value) return "none";
    const size_t number = values_.emplace(value, values_.size()).first->second;
    return format("{}{}", value.is_constant() ? "@" : "%", number);
  }
  std::string names(const std::vector<Value>& values) {
    return join(values, ", ", [&](const Value& value) { return name(value); });
  }
  std::string declarations(const std::vector<Value>& values) {
    return join(values, ", ", [&](const Value& value) {
      if (!value.type().is_tensor()) return format("{}: {}", name(value), value.type());
      return format("{}: {}[{}]", name(value), value.dtype(), text(value.shape()));
    });
  }

  std::string loops(const std::vector<Dim>& variables) {
    return join(variables, ", ", [&](const Dim& variable) {
      const std::string counter = text(variable);
      return format("{} < {}", counter, text(variable.extent()));
    });
  }

  static std::string constant_text(const Expr& expr) {
    if (expr.dtype() == DType::I64) return format("{}", expr->integer);
    if (!is_float(expr.dtype())) return format("{}({})", expr.dtype(), expr->integer);
    if (std::isnan(expr->real))
      return format("{}({:#x})", expr.dtype(), std::bit_cast<uint64_t>(expr->real));
    if (expr.dtype() == DType::F32) return format("{}f", static_cast<float>(expr->real));
    return format("{}d", expr->real);
  }

  std::string spelled(const Expr& expr) {
    const auto list = [&](const std::vector<Expr>& parts) {
      return join(parts, ", ", [&](const Expr& part) { return text(part); });
    };
    switch (expr.op()) {
      case Op::Constant: return constant_text(expr);
      case Op::Index: return text(expr->index);
      case Op::Load: {
        const std::string source = name(expr->source);
        const std::string element = format("{}[{}]", source, list(coordinates_of(expr)));
        return mask_of(expr).is(1) ? element : format("({} if {})", element, text(mask_of(expr)));
      }
      case Op::Reduce: {
        const std::string ranges = join(expr->ranges, ", ", [&](const Range& range) {
          const std::string loop = loops({range.variable});
          return range.is_whole() ? loop
                                  : format("{} in [{})", loop, text({range.begin, range.end}));
        });
        const char* reduction = kReductionNames[static_cast<size_t>(expr->reduction)];
        const std::string plan = expr->plan ? format("<{}>", *expr->plan) : "";
        return format("{}{}({}: {})", reduction, plan, ranges, text(expr[0]));
      }
      case Op::Follow: {
        const std::string cursor = loops({expr->ranges.front().variable});
        const std::string start = text(expr[1]);
        return format("follow({} from {}, up to {} times: {})", cursor, start, expr->integer,
                      text(expr[0]));
      }
      case Op::Cast:
      case Op::Bitcast: return format("{}<{}>({})", expr.op(), expr.dtype(), text(expr[0]));
      case Op::Require: return format("require#{}({})", expr->integer, list(expr->operands));
      default: return format("{}({})", expr.op(), list(expr->operands));
    }
  }

  /// A part that is used twice is spelled once, on a line of its own.
  std::string text(const Expr& expr) {
    if (expr->operands.empty() || uses_[expr->hash] < 2) return spelled(expr);
    if (!shared_.contains(expr->hash)) {
      const std::string formula = spelled(expr);
      line("t{} = {}", shared_.size(), formula);
      shared_.emplace(expr->hash, shared_.size());
    }
    return format("t{}", shared_.at(expr->hash));
  }

  void print(const Strip& strip) {
    const size_t outer_depth = depth_;
    if (!strip.tasks.empty()) {
      line("for each task {}{}:", loops(strip.tasks),
           strip.further ? format(", with {} further", loops({*strip.further})) : "");
      ++depth_;
    }
    if (strip.step) {
      line("for each step {}:", loops({*strip.step}));
      ++depth_;
    }
    for (const Compute& stage : strip.stages) print(stage);
    depth_ = outer_depth;
  }

  std::string heading(const Node& node) {
    const std::string inputs = names(node.inputs);
    return std::visit(
        Overloaded{
            [&](const Compute&) { return std::string("compute"); },
            [&](const Strip& strip) { return format("strip({})", declarations(strip.locals)); },
            [&](const Concat& concat) {
              return format("concat(axis {}: {})", concat.axis, inputs);
            },
            [&](const Call& call) { return format("call {}({})", call.routine, inputs); },
            [&](const Read&) { return format("read {} from {}", text(node.symbols), inputs); },
            [&](const Check& check) {
              return format("{} {}", check.is_assumption ? "assume" : "check",
                            text(check.condition));
            },
            [&](const Demand&) { return format("demand {}", inputs); },
            [&](const If&) { return format("if {}", inputs); },
            [&](const Loop&) { return format("loop({})", inputs); },
        },
        node.operation);
  }

  void print(const Node& node) {
    const std::string outputs = declarations(node.writes());
    line("{}{}{}  # {}", outputs, outputs.empty() ? "" : " = ", heading(node), join(node.origins));
    ++depth_;
    if (const auto* compute = node.as<Compute>()) print(*compute);
    if (const auto* strip = node.as<Strip>()) print(*strip);
    for (const Graph& body : node.bodies) print(body, "body");
    --depth_;
  }

  std::string text_;
  size_t depth_ = 0;
  ValueMap<size_t> values_;
  std::unordered_map<uint64_t, size_t> variables_;
  std::unordered_map<uint64_t, size_t> symbols_;
  std::unordered_map<uint64_t, size_t> uses_;
  std::unordered_map<uint64_t, size_t> shared_;
};

}  // namespace

std::string to_string(const Graph& graph) {
  Printer printer;
  printer.print(graph, "graph");
  return printer.take();
}

std::string to_string(const Compute& compute) {
  Printer printer;
  printer.print(compute);
  return printer.take();
}

std::string to_string(const Kernel& kernel) {
  Printer printer;
  printer.print(kernel);
  return printer.take();
}

}  // namespace oj
