#include "core/onnx/build/ranks.h"

#include "core/onnx/build/control_flow.h"
#include "core/onnx/build/half_floats.h"

namespace oj {
namespace {

// One node is lowered at most about this many times. Any further ranks take variants.
constexpr size_t kMostVersions = 64;

// A tensor of which nothing is known, but that its rank changes within a run, may have up to this.
constexpr size_t kHighestChangingRank = 8;

bool lacks_rank(const Array& x) {
  return x && x.type().kind == Type::Kind::Unranked && !x.type().optional &&
         !x.type().element_shape;
}

Array rank_of(const Array& x) {
  return x.builder().call("rank", {}, {x}, {Type::tensor(DType::I64, {})})[0];
}

Array with_sizes(const Array& x, const Extents& sizes) {
  return extract_tensor("identity", {x}, {.dtype = x.dtype(), .element_shape = sizes});
}

class Dispatcher {
 public:
  explicit Dispatcher(NodeLowering lower) : lower_(lower) {}

  /// `versions` is how many there are of the code that `builder` is for.
  std::vector<Array> lower(Builder& builder, const std::vector<Array>& inputs,
                           size_t versions) const {
    const auto open = std::ranges::find_if(inputs, has_several_ranks);
    if (open == inputs.end() || versions >= kMostVersions) return lower_(builder, inputs);
    const std::vector<Extents>& shapes = open->type().alternatives;
    return choose(builder, inputs, open->value(), shapes, versions * shapes.size());
  }

 private:
  std::vector<Array> choose(Builder& builder, std::vector<Array> inputs, const Value& open,
                            std::span<const Extents> shapes, size_t versions) const {
    for (Array& input : inputs) input = builder.refine(input.value());
    if (shapes.size() == 1) {
      const Array ranked = with_sizes({builder, open}, shapes.front());
      std::ranges::replace_if(inputs, [&](const Array& x) { return x.value() == open; }, ranked);
      return lower(builder, inputs, versions);
    }
    const auto branch = [&](std::span<const Extents> own) {
      return Subgraph{
          .lower = [&, own, site = builder.next_site()](Builder& inner, const std::vector<Array>&) {
            inner.set_origin({builder.origin().node, site, 0, builder.origin().is_given_out});
            return choose(inner, inputs, open, own, versions);
          }};
    };
    const Subgraph first = branch(shapes.first(1));
    const Subgraph others = branch(shapes.subspan(1));
    const Array fits = builder.call(
        "has_shape", {}, {{builder, open}, builder.constant(Tensor::vector(shapes.front()))},
        {Type::tensor(DType::Bool, {})})[0];
    return build_if(fits, first, others, /*tells_lengths=*/true);
  }

  NodeLowering lower_;
};

}  // namespace

bool has_several_ranks(const Array& x) { return lacks_rank(x) && !x.type().alternatives.empty(); }

Array with_known_ranks(const Array& x) {
  if (!lacks_rank(x)) return with_rank(x);
  if (has_several_ranks(x)) return x;
  if (const std::optional<Tensor> rank = x.builder().demand_if_steady(rank_of(x)))
    return with_rank(x, rank->integer_at(0));
  Type any = x.type();
  for (size_t rank = 0; rank <= kHighestChangingRank; ++rank)
    any.alternatives.emplace_back(rank, -1);
  return x.builder().call("identity", {}, {x}, {any})[0];
}

Array with_rank(const Array& x, size_t rank) {
  return lacks_rank(x) ? with_sizes(x, Extents(rank, -1)) : with_rank(x);
}

std::vector<Array> for_each_rank(Builder& builder, const std::vector<Array>& inputs,
                                 NodeLowering lower) {
  // These Ifs are not the model's, so f16 and bf16 pass through them as f32.
  std::map<size_t, DType> halves;
  const auto lower_widened = [&](Builder& inner, const std::vector<Array>& ranked) {
    std::vector<Array> results = lower(inner, ranked);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!can_be_unrounded(results[i].type())) continue;
      halves[i] = results[i].dtype();
      results[i] = inner.widened(results[i]);
    }
    return results;
  };
  std::vector<Array> results = Dispatcher(lower_widened).lower(builder, inputs, 1);
  for (const auto& [i, dtype] : halves) results[i] = builder.unrounded(results[i].value(), dtype);
  return results;
}

Array squeeze_at_run_time(const Array& x) {
  // The types of what is left of the axes so far, one for each rank.
  std::vector<Extents> shapes{{}};
  for (const Dim& size : x.shape()) {
    if (size == 1) continue;
    Type next{.kind = Type::Kind::Unranked, .dtype = x.dtype(), .is_empty = true};
    for (const Extents& shape : shapes) {
      const auto add = [&](const Extents& sizes) {
        next = with_element(
            next, {.kind = Type::Kind::Unranked, .dtype = x.dtype(), .element_shape = sizes});
      };
      add(concatenated(shape, {size.constant().value_or(-1)}));
      if (is_equal(size, 1) != 0) add(shape);
    }
    shapes = next.element_shape ? std::vector<Extents>{*next.element_shape} : next.alternatives;
  }
  const Type type{.kind = Type::Kind::Unranked, .dtype = x.dtype(), .alternatives = shapes};
  return x.builder().call("squeeze", {}, {x}, {type})[0];
}

}  // namespace oj
