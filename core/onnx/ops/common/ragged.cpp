#include "core/onnx/ops/common/ragged.h"

#include "core/onnx/build/indices.h"

namespace oj {

RaggedBatch::RaggedBatch(const Array& offsets, const Dim& tokens)
    : offsets_(cast(reshape(offsets, {offsets.size()}), DType::I64)), tokens_(tokens) {
  Builder& builder = offsets.builder();
  const Dim batch = at_least(builder, offsets.size(), 2, "the number of offsets") - 1;
  lengths_ = builder.compute(DType::I64, {batch}, [&](const Coordinates& i) {
    const Expr length = offsets_.at({i[0] + 1}) - offsets_.at(i);
    const Expr spans_all = equal(offsets_.at({0}), 0) & equal(offsets_.at({batch}), tokens);
    return builder.require(spans_all & (length >= 0), length,
                           "the sequences' offsets must rise from 0 to the number of tokens");
  });
  longest_ = max(builder.read(reduce(Reduction::Max, lengths_, {0})).front(), 0);
}

Array RaggedBatch::pad(const Array& x) const {
  x.builder().require_equal(x.dim(0), tokens_, "the number of tokens");
  const Shape shape = concatenated({lengths_.size(), longest_}, subrange(x.shape(), 1));
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    return x.gather(with_index(subrange(i, 1), 0, offsets_.at({i[0]}) + i[1]),
                    lengths_.at({i[0]}) > i[1]);
  });
}

Array RaggedBatch::unpad(const Array& x) const {
  const Array sequences = x.builder().compute(DType::I64, {tokens_}, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates(lengths_.shape());
    return reduce(Reduction::Sum, whole_ranges(k),
                  cast(offsets_.at({k[0] + 1}) <= i[0], DType::I64));
  });
  const Shape shape = concatenated({tokens_}, subrange(x.shape(), 2));
  return x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    const Expr sequence = sequences.at({i[0]});
    return x.gather(concatenated({sequence}, with_index(i, 0, i[0] - offsets_.gather({sequence}))));
  });
}

}  // namespace oj
