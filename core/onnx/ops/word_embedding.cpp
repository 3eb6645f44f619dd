// WordConvEmbedding: a convolution over the characters of each word, max-pooled.
#include <array>
#include <cmath>

#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

Results word_conv_embedding(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array words = ranked_input(node, 0, 2);
  const Array table = ranked_input(node, 3, 2);
  const Array filters = ranked_input(node, 1, 4);
  const auto size = [&](const char* name, const Dim& actual) {
    if (node.integer(name, -1) == -1) return actual;
    return builder.require_equal(actual, count_attribute(node, name), name);
  };
  const Dim outputs = size("embedding_size", filters.dim(0));
  const Dim window = size("conv_window_size", filters.dim(2));
  const Dim channels = size("char_embedding_size", table.dim(1));
  require_shape(filters, {outputs, 1, window, channels}, "the filters");
  const Array bias = require_shape(node.input(2), {outputs}, "the bias");
  builder.check(is_less(0, window) * is_less_equal(window, words.dim(1)),
                "a window of {} does not fit words of {} characters", {window, words.dim(1)});

  // Characters from 1 up count towards a word's length, unless it begins with none.
  const Array counted = builder.compute(DType::I64, words.shape(), [&](const Coordinates& i) {
    return (words.at(i) > 0) & (words.at({i[0], 0}) > 0);
  });
  const Array lengths = reduce(Reduction::Sum, counted, {1}, false);
  const auto is_read = [&](const Dim& word, const Dim& position) {
    const Expr length = lengths.at({word});
    return (length > 0) & (max(length, window) > position);
  };
  const Array embedded = builder.compute(
      table.dtype(), {words.dim(0), words.dim(1), channels}, [&](const Coordinates& i) {
        return table.gather({words.at({i[0], i[1]}), i[2]}, is_read(i[0], i[1]));
      });
  const Shape shape{words.dim(0), words.dim(1) - window + 1, outputs};
  const Array sums = builder.compute(table.dtype(), shape, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({window, channels});
    return dot(k, embedded.at({i[0], i[1] + k[0], k[1]}), filters.at({i[2], 0, k[0], k[1]}));
  });
  const Array activated = builder.compute(table.dtype(), shape, [&](const Coordinates& i) {
    return select(is_read(i[0], i[1] + window - 1), tanh(sums.at(i) + bias.at({i[2]})), -INFINITY);
  });
  return map([](const Expr& peak, const Expr& length) { return select(length > 0, peak, 0); },
             reduce(Reduction::Max, activated, {1}, false), along_axis(lengths, 0, 2));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.WordConvEmbedding", word_conv_embedding},
});

}  // namespace

std::span<const Operator> word_embedding_operators() { return kOperators; }

}  // namespace oj
