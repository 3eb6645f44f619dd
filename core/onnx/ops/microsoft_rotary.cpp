// ONNX Runtime's rotary position embeddings (RoPE).
#include <array>

#include "core/onnx/ops/common/attention_parts.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

/// The cosines or the sines. ONNX Runtime reads a table that is wider than the rotation needs as
/// if its rows had just the width that is needed.
Array read_table(OnnxNode& node, size_t index) {
  Array table = ranked_input(node, index, 2);
  if (!node.flag("rotary_embedding_dim")) return table;
  const Dim pairs = divide_evenly(node.builder(), count_attribute(node, "rotary_embedding_dim"), 2,
                                  "attribute 'rotary_embedding_dim'");
  node.builder().check(is_less_equal(pairs, table.dim(1)),
                       "the rotation needs {} angles for a position, but the cache has {}",
                       {pairs, table.dim(1)});
  if (pairs == table.dim(1)) return table;
  return reshape(slice(reshape(table, {table.size()}), 0, 0, table.dim(0) * pairs),
                 {table.dim(0), pairs});
}

/// Rotates input 0. `rows_of` gives [batch, position, pair] from a table and the number of tokens.
Array rotate_input(OnnxNode& node, FunctionRef<Array(const Array&, const Dim&)> rows_of) {
  node.ignore("is_packed_batching");  // It only lifts a check of the sequence's length.
  const Array given = node.input(0);
  const Array cosines = read_table(node, 2);
  const bool has_heads = node.flag("num_heads");
  const auto heads = [&]() -> Dim {
    if (has_heads) return count_attribute(node, "num_heads");
    return divide_evenly(node.builder(), given.dim(2), 2 * cosines.dim(1), "the hidden size");
  };
  const Array x = given.rank() == 4 ? given : split_heads(given, heads());
  const Array y = rotate_pairs(x, rows_of(cosines, x.dim(2)),
                               rows_of(read_table(node, 3), x.dim(2)), node.flag("interleaved"));
  return given.rank() == 4 ? y : merge_heads(y);
}

Results rotary_embedding(OnnxNode& node) {
  node.ignore("scale");  // As ONNX Runtime's kernels do.
  const Array ids = node.input(1);
  return rotate_input(node, [&](const Array& table, const Dim& tokens) {
    return rows_at(table, ids.rank() == 2 ? ids : count_from(reshape(ids, {}), tokens));
  });
}

/// Each pair of channels turns by one of three positions of its token: in time, height or width.
Results multimodal_rotary_embedding(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array ids = ranked_input(node, 1, 3);
  builder.require_equal(ids.dim(0), 3, "the number of positions of a token");
  const std::vector<int64_t> sections = node.integers("mrope_section");
  const auto is_count = [](int64_t size) { return size >= 0 && size <= INT32_MAX; };
  if (sections.size() != 3 || !std::ranges::all_of(sections, is_count))
    invalid_model("attribute 'mrope_section' must be three sizes, but is {}", bracketed(sections));
  const bool take_turns = node.flag("mrope_layout");
  const double scale = node.real("scale", 1);
  return rotate_input(node, [&](const Array& table, const Dim&) {
    const Dim pairs = builder.require_equal(table.dim(1), sections[0] + sections[1] + sections[2],
                                            "the number of angles for a position");
    const Shape shape{ids.dim(1), ids.dim(2), pairs};
    return builder.compute(arithmetic_type(table.dtype()), shape, [&](const Coordinates& i) {
      const Expr pair = i[2];
      const auto is_in = [&](int section) {
        if (take_turns) return equal(mod(i[2], 3), section) & (pair < 3 * sections[section]);
        return pair >= sections[0] + (section == 2 ? sections[1] : 0);
      };
      const auto position = [&](int section) { return ids.at({section, i[0], i[1]}); };
      const Expr row = select(is_in(2), position(2), select(is_in(1), position(1), position(0)));
      return table.gather({row, pair}) * scale;
    });
  });
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.MRotaryEmbedding", multimodal_rotary_embedding},
    {"com.microsoft.RotaryEmbedding", rotary_embedding},
});

}  // namespace

std::span<const Operator> microsoft_rotary_operators() { return kOperators; }

}  // namespace oj
