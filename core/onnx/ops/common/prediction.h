#pragma once

#include "core/onnx/build/node.h"

// What the operators of ai.onnx.ml have in common. Scores are matrices with a row for each sample.

namespace oj {

/// Numbered as TreeEnsemble numbers them.
enum class Transform : uint8_t { None, Softmax, Logistic, SoftmaxZero, Probit };

/// Reads the string attribute `post_transform`.
Transform read_transform(OnnxNode& node);
Array transformed(const Array& scores, Transform transform);

/// `x` as a matrix, in which a vector is one row.
Array as_rows(const Array& x);

/// The first input as rows of float64 if it has that type, and otherwise of float32.
Array read_samples(OnnxNode& node);

/// The one of these attributes that the node has, as a vector, or else no tensor.
Tensor one_list_of(OnnxNode& node, const std::vector<std::string_view>& names);

/// A classifier's labels, strings or integers, which it must have.
Array read_labels(OnnxNode& node);

/// The scores of two classes from one column `s` for the second: `total - s`, and `s`.
Array both_classes(const Array& scores, double total);

/// The label of the first of the highest scores of each row.
Array best_label(const Array& scores, const Array& labels);

}  // namespace oj
