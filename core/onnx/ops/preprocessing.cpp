// The operators of ai.onnx.ml that prepare features and present predictions.
#include <array>
#include <cmath>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/prediction.h"

namespace oj {
namespace {

Array required_list(OnnxNode& node, const std::vector<std::string_view>& names) {
  const Tensor list = one_list_of(node, names);
  if (!list) invalid_model("it must have one of {}", join(names));
  return node.builder().constant(list);
}

/// A list with one value for all features, or one for each, as the type and shape of `x`.
Array for_each_feature(const Array& list, const Array& x) {
  return expand(cast(list.size() == 1 ? reshape(list, {}) : list, x.dtype()), x.shape());
}

Results array_feature_extractor(OnnxNode& node) {
  const Array given = node.input(0);
  const Array x = given.rank() == 1 ? as_rows(given) : given;
  const Array indices = reshape(node.input(1), {node.input(1).size()});
  const size_t last = x.axis(-1);
  const Shape shape = replaced(x.shape(), last, indices.size());
  return node.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    return x.gather(with_index(i, last, from_start(indices.at({i[last]}), x.dim(-1))));
  });
}

Results binarizer(OnnxNode& node) {
  const double threshold = node.real("threshold");
  const auto is_above = [&](const Expr& x) {
    return cast(cast(x, is_float(x.dtype()) ? x.dtype() : DType::F64) > threshold, x.dtype());
  };
  return map(is_above, node.input(0));
}

Results scaler(OnnxNode& node) {
  const Array given = node.input(0);
  Array x = cast(given, given.dtype() == DType::F64 ? DType::F64 : DType::F32);
  if (node.has("offset")) x = x - for_each_feature(required_list(node, {"offset"}), x);
  if (node.has("scale")) x = x * for_each_feature(required_list(node, {"scale"}), x);
  return cast(x, DType::F32);
}

Results imputer(OnnxNode& node) {
  const Array x = node.input(0);
  const Array values = required_list(node, {"imputed_value_floats", "imputed_value_int64s"});
  const double real = node.real("replaced_value_float");
  const int64_t whole = node.integer("replaced_value_int64");
  const auto fill = [&](const Expr& element, const Expr& value) {
    const Expr is_real_missing = std::isnan(real) ? is_nan(element) : equal(element, real);
    return select(is_float(values.dtype()) ? is_real_missing : equal(element, whole), value,
                  element);
  };
  return map(fill, x, for_each_feature(values, x));
}

Results normalizer(OnnxNode& node) {
  enum class Norm : uint8_t { Max, L1, L2 };
  const auto norm = static_cast<Norm>(node.choice("norm", {"MAX", "L1", "L2"}));
  const Array x = read_samples(node);
  // MAX is the greatest number, with its sign, and not the greatest magnitude.
  const auto or_lowest = [](const Expr& value) { return select(is_nan(value), -INFINITY, value); };
  const Array sizes = norm == Norm::Max  ? reduce(Reduction::Max, map(or_lowest, x), {1})
                      : norm == Norm::L1 ? reduce(Reduction::Sum, apply(Op::Abs, x), {1})
                                         : sqrt(reduce(Reduction::Sum, x * x, {1}));
  const auto divide = [](const Expr& element, const Expr& size) {
    return element / select(equal(size, 0), 1, size);
  };
  return reshape(cast(map(divide, x, sizes), DType::F32), node.input(0).shape());
}

Results feature_vectorizer(OnnxNode& node) {
  const std::vector<int64_t> widths = node.integers("inputdimensions");
  if (widths.size() != node.input_count()) invalid_model("there must be one size for each input");
  const auto part = [&](size_t index) {
    const Array x = as_rows(node.input(index));
    return node.builder().compute(DType::F32, {x.dim(0), widths[index]}, [&](const Coordinates& i) {
      return x.at(i, Expr(i[1]) < x.dim(1));
    });
  };
  return concat(map_to_vector(axis_range(0, widths.size()), part), 1);
}

/// Where each element of `x` is among `keys`, or -1. Numbers are compared as the keys' type.
Array positions_among(const Array& x, const Array& keys) {
  const bool are_numbers = has_arithmetic(x.dtype()) && has_arithmetic(keys.dtype());
  Array found = find_among(are_numbers ? cast(x, keys.dtype()) : x, x.builder().demand(keys));
  if (!is_float(x.dtype()) || is_float(keys.dtype())) return found;
  // A missing value is not category 0, which is what the cast makes of it.
  const auto unless_missing = [](const Expr& position, const Expr& value) {
    return select(is_nan(value), -1, position);
  };
  return map(unless_missing, found, x);
}

Results one_hot_encoder(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array categories = required_list(node, {"cats_strings", "cats_int64s"});
  const Array positions = positions_among(node.input(0), categories);
  const bool allows_unknown = node.flag("zeros");
  const Shape shape = concatenated(positions.shape(), categories.shape());
  return builder.compute(DType::F32, shape, [&](const Coordinates& i) {
    const Expr position = positions.at(subrange(i, 0, positions.rank()));
    return builder.require((position >= 0) | allows_unknown, equal(position, i.back()),
                           "a value is in none of the categories");
  });
}

/// The node's value for elements of type `dtype` that it has no key for.
Array read_default(OnnxNode& node, DType dtype) {
  for (const char* name : {"default_string", "default_int64", "default_float"}) node.ignore(name);
  const char* name = node.has("default_tensor") ? "default_tensor"
                     : dtype == DType::String   ? "default_string"
                     : is_float(dtype)          ? "default_float"
                                                : "default_int64";
  return cast(node.builder().constant(node.tensor(name)), dtype);
}

/// The first input, with each of `keys` replaced by its value.
Array translate(OnnxNode& node, const Array& keys, const Array& values) {
  Builder& builder = node.builder();
  builder.require_equal(values.size(), keys.size(), "the number of values");
  const Array positions = positions_among(node.input(0), keys);
  const Expr fallback = read_default(node, values.dtype()).item();
  return builder.compute(values.dtype(), positions.shape(), [&](const Coordinates& i) {
    const Expr is_known = positions.at(i) >= 0;
    return select(is_known, load(values.value(), {positions.at(i)}, is_known), fallback);
  });
}

/// From strings to their numbers or the other way round, as the input's type says.
Array translate_either_way(OnnxNode& node, const Array& strings, const Array& numbers) {
  const bool has_strings = node.input(0).dtype() == DType::String;
  return has_strings ? translate(node, strings, numbers) : translate(node, numbers, strings);
}

Results category_mapper(OnnxNode& node) {
  return translate_either_way(node, required_list(node, {"cats_strings"}),
                              required_list(node, {"cats_int64s"}));
}

Results label_encoder(OnnxNode& node) {
  if (node.opset() == 1) {
    const Array classes = required_list(node, {"classes_strings"});
    const auto position = [](const Coordinates& i) { return Expr(i[0]); };
    return translate_either_way(node, classes,
                                node.builder().compute(DType::I64, classes.shape(), position));
  }
  // Reversed, because ONNX Runtime takes the first value of a key that is repeated.
  const auto reversed = [&](const std::vector<std::string_view>& names) {
    const Array list = required_list(node, names);
    return slice(list, 0, list.size() - 1, list.size(), -1);
  };
  return translate(node, reversed({"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
                   reversed({"values_strings", "values_int64s", "values_floats", "values_tensor"}));
}

struct Entries {
  Array keys;
  Array values;
};

Entries read_map(OnnxNode& node) {
  const Array map = node.any_input(0);
  if (!map || map.type().kind != Type::Kind::Map) invalid_model("the input must be a map");
  const Dim count = node.builder().unknown_size();
  const std::vector<Array> parts = node.builder().call(
      "map_entries", {}, {map},
      {Type::tensor(map.type().key_dtype, {count}), Type::tensor(map.dtype(), {count})});
  return {parts[0], parts[1]};
}

/// A row of `width` elements: `values` at those `positions` that are in it, and elsewhere `blank`.
Array spread(const Array& values, const Array& positions, const Dim& width, const Expr& blank) {
  const auto or_spare = [&](const Expr& position) {
    return select(in_range(position, width), position, width);
  };
  const Array blanks = values.builder().compute(values.dtype(), {1, width + 1},
                                                [&](const Coordinates&) { return blank; });
  return slice(scatter(blanks, map(or_spare, positions), values), 1, 0, width);
}

Results dict_vectorizer(OnnxNode& node) {
  const Entries entries = read_map(node);
  const Array vocabulary = required_list(node, {"string_vocabulary", "int64_vocabulary"});
  return spread(entries.values, positions_among(entries.keys, vocabulary), vocabulary.size(), 0);
}

Results cast_map(OnnxNode& node) {
  constexpr std::array kTypes{DType::F32, DType::String, DType::I64};
  Builder& builder = node.builder();
  const Entries entries = read_map(node);
  const DType dtype = kTypes.at(node.choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"}));
  const Array values = apply_operator("Cast", {entries.values},
                                      {{"to", Tensor::scalar(static_cast<int64_t>(dtype))}});
  const Dim width = at_least(builder, std::min(node.integer("max_map"), kMaxExtent), 0, "max_map");
  if (node.choice("map_form", {"DENSE", "SPARSE"}) == 1) {
    return spread(values, entries.keys, width, dtype == DType::String ? builder.string("0.f") : 0);
  }
  const Array keys = order_keys(entries.keys);
  const Array order =
      builder.call("smallest", {}, {keys, builder.from_dims(keys.shape())}, {keys.type()})[0];
  return as_rows(take(values, 0, order));
}

Results zip_map(OnnxNode& node) {
  const Array labels = read_labels(node);
  const Array scores = cast(as_rows(node.input(0)), DType::F32);
  node.builder().require_equal(scores.dim(1), labels.size(), "the number of scores");
  return node.builder().call(
      "zip_maps", {}, {labels, scores},
      {{.kind = Type::Kind::Sequence, .dtype = DType::F32, .key_dtype = labels.dtype()}});
}

constexpr auto kOperators = std::to_array<Operator>({
    {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor},
    {"ai.onnx.ml.Binarizer", binarizer},
    {"ai.onnx.ml.CastMap", cast_map},
    {"ai.onnx.ml.CategoryMapper", category_mapper},
    {"ai.onnx.ml.DictVectorizer", dict_vectorizer},
    {"ai.onnx.ml.FeatureVectorizer", feature_vectorizer},
    {"ai.onnx.ml.Imputer", imputer},
    {"ai.onnx.ml.LabelEncoder", label_encoder},
    {"ai.onnx.ml.Normalizer", normalizer},
    {"ai.onnx.ml.OneHotEncoder", one_hot_encoder},
    {"ai.onnx.ml.Scaler", scaler},
    {"ai.onnx.ml.ZipMap", zip_map},
});

}  // namespace

std::span<const Operator> preprocessing_operators() { return kOperators; }

}  // namespace oj
