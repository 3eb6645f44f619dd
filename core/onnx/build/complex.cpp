#include "core/onnx/build/complex.h"

#include <array>

namespace oj {
namespace {

constexpr auto kLinearOperators = std::to_array<std::string_view>({"CenterCropPad",
                                                                   "Col2Im",
                                                                   "Compress",
                                                                   "Concat",
                                                                   "DepthToSpace",
                                                                   "Expand",
                                                                   "Flatten",
                                                                   "Gather",
                                                                   "GatherElements",
                                                                   "GatherND",
                                                                   "GridSample",
                                                                   "OneHot",
                                                                   "Pad",
                                                                   "Reshape",
                                                                   "Resize",
                                                                   "ReverseSequence",
                                                                   "Scatter",
                                                                   "ScatterElements",
                                                                   "ScatterND",
                                                                   "Slice",
                                                                   "SpaceToDepth",
                                                                   "Split",
                                                                   "Squeeze",
                                                                   "TensorScatter",
                                                                   "Tile",
                                                                   "Transpose",
                                                                   "Trilu",
                                                                   "Unsqueeze",
                                                                   "Upsample",
                                                                   "Where"});

bool is_complex(const Array& x) {
  return x && (x.dtype() == DType::C64 || x.dtype() == DType::C128);
}

/// The real (0) or imaginary (1) parts.
Array part_of(const Array& complex, int part) {
  const Array x = with_rank(complex);
  const DType real = x.dtype() == DType::C64 ? DType::F32 : DType::F64;
  Builder& builder = x.builder();
  const Array pairs = builder.call("complex_to_pairs", {}, {x},
                                   {Type::tensor(real, concatenated(x.shape(), {2}))})[0];
  return builder.compute(real, x.shape(),
                         [&](const Coordinates& i) { return pairs.at(concatenated(i, {part})); });
}

/// Sizes that depend on data are alike in the two parts, although their symbols differ.
Array from_parts(const Array& real, const Array& imaginary) {
  Builder& builder = real.builder();
  const Array pairs =
      builder.compute(real.dtype(), concatenated(real.shape(), {2}), [&](const Coordinates& i) {
        const Coordinates element = subrange(i, 0, real.rank());
        return select(equal(i.back(), 0), real.at(element), imaginary.at(element));
      });
  const DType complex = real.dtype() == DType::F32 ? DType::C64 : DType::C128;
  return builder.call("pairs_to_complex", {}, {pairs}, {Type::tensor(complex, real.shape())})[0];
}

std::vector<Array> lower_plainly(const Operator& row, Builder& builder,
                                 OnnxNode::Description description) {
  OnnxNode node(builder, std::move(description));
  std::vector<Array> outputs = row.lower(node);
  node.check_all_read();
  return outputs;
}

std::vector<Array> lower_part(const Operator& row, Builder& builder,
                              OnnxNode::Description description, int part) {
  for (Array& input : description.inputs) {
    if (is_complex(input)) input = part_of(input, part);
  }
  // The one attribute that stands for an element is a real number.
  if (part == 1) description.attributes.erase("extrapolation_value");
  const std::string reduction = OnnxNode(builder, description).string("reduction", "none");
  if (reduction != "none" && reduction != "add") {
    unsupported("the reduction '{}' does not take complex numbers", reduction);
  }
  return lower_plainly(row, builder, std::move(description));
}

}  // namespace

Array move_elements(const Array& x, FunctionRef<Array(const Array&)> move) {
  if (!is_complex(x)) return move(x);
  const Array real = move(part_of(x, 0));
  return from_parts(real, move(part_of(x, 1)));
}

std::vector<Array> lower_operator(const Operator& row, Builder& builder,
                                  OnnxNode::Description description) {
  if (std::ranges::none_of(description.inputs, is_complex)) {
    return lower_plainly(row, builder, std::move(description));
  }
  if (description.type == "Unique") unsupported("complex numbers have no order");
  if (description.type == "NonZero") {
    Array& x = description.inputs.front();
    x = apply(Op::Abs, part_of(x, 0)) + apply(Op::Abs, part_of(x, 1));
  }
  if (!contains(kLinearOperators, description.type)) {
    return lower_plainly(row, builder, std::move(description));
  }
  std::vector<Array> outputs = lower_part(row, builder, description, 0);
  const std::vector<Array> imaginary = lower_part(row, builder, std::move(description), 1);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = from_parts(outputs[i], imaginary[i]);
  return outputs;
}

}  // namespace oj
