// Einstein summation, as a chain of matrix products.
#include <array>
#include <map>

#include "core/onnx/build/node.h"

namespace oj {
namespace {

/// Names an axis: by a letter, or within an ellipsis by its negative position from the end of that.
using Label = int;
using Labels = std::vector<Label>;

constexpr std::string_view kEllipsis = "...";

struct Operand {
  Array array;
  Labels labels;
};

Labels ellipsis_labels(size_t count) {
  return map_to_vector(axis_range(0, count),
                       [&](size_t i) { return static_cast<Label>(i - count); });
}

/// The labels of one term, whose ellipsis stands for `ellipsis_rank` axes.
Labels parse_term(std::string_view term, size_t ellipsis_rank) {
  const size_t ellipsis = term.find(kEllipsis);
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == ellipsis) {
      append(labels, ellipsis_labels(ellipsis_rank));
      i += kEllipsis.size() - 1;
    } else if ((term[i] >= 'a' && term[i] <= 'z') || (term[i] >= 'A' && term[i] <= 'Z')) {
      labels.push_back(term[i]);
    } else {
      invalid_model("the term '{}' must be letters and at most one ellipsis", term);
    }
  }
  return labels;
}

std::vector<Operand> parse_operands(std::string_view terms, const std::vector<Array>& inputs) {
  if (std::ranges::count(terms, ',') + 1 != std::ssize(inputs)) {
    invalid_model("'{}' must have a term for each of the {} inputs", terms, inputs.size());
  }
  return map_to_vector(inputs, [&](const Array& input) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const size_t letters = parse_term(term, 0).size();
    Labels labels = parse_term(term, input.rank() - std::min(letters, input.rank()));
    if (labels.size() != input.rank())
      invalid_model("the term '{}' does not fit {}", term, input.type());
    return Operand{input, std::move(labels)};
  });
}

Labels labels_in(std::span<const Operand> operands) {
  Labels all;
  for (const Operand& operand : operands) append(all, operand.labels);
  return all;
}

/// Those after the arrow; or without one, the ellipsis and the letters that appear once, sorted.
Labels result_labels(std::optional<std::string_view> term, Labels all) {
  std::ranges::sort(all);
  const size_t ellipsis_rank = all.empty() ? 0 : static_cast<size_t>(-std::min(all.front(), 0));
  Labels result = parse_term(term.value_or(kEllipsis), ellipsis_rank);
  for (const Label label : all) {
    if (!term && label > 0 && std::ranges::count(all, label) == 1) result.push_back(label);
  }
  for (const Label label : result) {
    if (!contains(all, label) || std::ranges::count(result, label) > 1) {
      invalid_model("'{:c}' must be in an input, and in the output once", static_cast<char>(label));
    }
  }
  return result;
}

/// The size of each label. Operands broadcast, as in NumPy, but the axes of a diagonal do not.
std::map<Label, Dim> sizes_of(std::span<const Operand> operands) {
  std::map<Label, Dim> sizes;
  for (const auto& [array, labels] : operands) {
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      const Dim& own = array.shape()[axis];
      Dim& size = sizes.try_emplace(labels[axis], 1).first->second;
      const Dim& first = array.shape()[std::ranges::find(labels, labels[axis]) - labels.begin()];
      array.builder().require_equal(own, first, "the size of a diagonal's axis");
      if (labels[axis] > 0 && !absorbs(size, own)) {
        array.builder().check(max(is_equal(size, own), max(is_equal(size, 1), is_equal(own, 1))),
                              format("the size of '{}' must be {{}} to broadcast, but is {{}}",
                                     static_cast<char>(labels[axis])),
                              {size, own});
      }
      size = array.builder().broadcast(Shape{size}, Shape{own}).front();
    }
  }
  return sizes;
}

/// The product of one or two operands, summed over all their labels but `kept`.
Operand contract(const std::vector<Operand>& operands, const Labels& kept) {
  const std::map<Label, Dim> sizes = sizes_of(operands);
  const Array& first = operands.front().array;
  const Shape shape = map_to_vector(kept, [&](Label label) { return sizes.at(label); });
  const auto element = [&](const Coordinates& i) {
    std::map<Label, Dim> position;
    for (size_t axis = 0; axis < kept.size(); ++axis) position[kept[axis]] = i[axis];
    Coordinates summed;
    for (const Label label : labels_in(operands)) {
      if (position.contains(label)) continue;
      position[label] = summed.emplace_back(make_coordinates({sizes.at(label)}).front());
    }
    const auto factors = map_to_vector(operands, [&](const Operand& operand) {
      return operand.array.broadcast_at(
          map_to_vector(operand.labels, [&](Label label) { return position.at(label); }));
    });
    return factors.size() == 2 ? dot(summed, factors[0], factors[1])
                               : reduce(Reduction::Sum, whole_ranges(summed), factors[0]);
  };
  return {first.builder().compute(arithmetic_type(first.dtype()), shape, element), kept};
}

/// The distinct labels among `labels` that are also in `needed`.
Labels only_needed(const Labels& labels, const Labels& needed) {
  Labels kept;
  for (const Label label : labels) {
    if (contains(needed, label) && !contains(kept, label)) kept.push_back(label);
  }
  return kept;
}

/// `operand` summed over the labels that nothing else has, which makes its product cheaper.
Operand summed_alone(const Operand& operand, const Labels& needed) {
  const Labels kept = only_needed(operand.labels, needed);
  return kept == operand.labels ? operand : contract({operand}, kept);
}

Results einsum(OnnxNode& node) {
  std::string text = node.string("equation");
  std::erase(text, ' ');
  const std::string_view equation = text;
  const size_t arrow = equation.find("->");
  const std::vector<Operand> operands = parse_operands(equation.substr(0, arrow), node.inputs());
  const Labels wanted = result_labels(
      arrow == std::string_view::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)),
      labels_in(operands));

  Operand result = operands.size() == 1 ? contract(operands, wanted) : operands.front();
  for (size_t next = 1; next < operands.size(); ++next) {
    const Labels later = concatenated(labels_in(std::span(operands).subspan(next + 1)), wanted);
    const std::vector pair{summed_alone(result, concatenated(later, operands[next].labels)),
                           summed_alone(operands[next], concatenated(later, result.labels))};
    result =
        contract(pair, next + 1 == operands.size() ? wanted : only_needed(labels_in(pair), later));
  }
  return cast(result.array, node.input(0).dtype());
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Einsum", einsum},
});

}  // namespace

std::span<const Operator> einsum_operators() { return kOperators; }

}  // namespace oj
