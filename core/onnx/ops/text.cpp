// Operators on text.
#include <array>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

Array strings_input(OnnxNode& node, size_t index) {
  Array x = node.input(index);
  if (x.dtype() != DType::String) invalid_model("input {} must hold strings", index);
  return x;
}

/// Calls a routine that may refuse its attributes, so that it does so now, and names the node.
std::vector<Array> call_checked(const char* routine, const Attributes& attributes, const Array& x,
                                const std::vector<Type>& outputs) {
  prepare_routine(routine, attributes, {});
  return x.builder().call(routine, attributes, {x}, outputs);
}

/// The type of the tokens of `x`, along a new last axis.
Type tokens_of(const Array& x) {
  return Type::tensor(DType::String, concatenated(x.shape(), {x.builder().unknown_size()}));
}

Results string_concat(OnnxNode& node) {
  const Array left = strings_input(node, 0);
  const Array right = strings_input(node, 1);
  const Shape shape = node.builder().broadcast(left.shape(), right.shape());
  return node.builder().call("join_strings", {}, {expand(left, shape), expand(right, shape)},
                             {Type::tensor(DType::String, shape)});
}

Results string_split(OnnxNode& node) {
  const Array x = strings_input(node, 0);
  const Attributes attributes{{"delimiter", Tensor::scalar(node.string("delimiter", ""))},
                              {"maxsplit", Tensor::scalar(node.integer("maxsplit", -1))}};
  return node.builder().call("split_strings", attributes, {x},
                             {tokens_of(x), Type::tensor(DType::I64, x.shape())});
}

Results string_normalizer(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array x = strings_input(node, 0);
  builder.require_equal(x.dim(-1), x.size(), "the length of the only row");
  node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  const Attributes attributes{{"action", Tensor::scalar(node.string("case_change_action"))},
                              {"case_sensitive", Tensor::scalar(node.flag("is_case_sensitive"))},
                              {"locale", Tensor::scalar(node.string("locale", ""))},
                              {"stopwords", Tensor::vector(node.strings("stopwords"))}};
  const Dim count = node.has("stopwords") ? builder.unknown_size() : max(x.size(), 1);
  const Array kept =
      call_checked("normalize_strings", attributes, x, {Type::tensor(DType::String, {count})})[0];
  return reshape(kept, replaced(Shape(x.rank(), 1), x.rank() - 1, count));
}

Results regex_full_match(OnnxNode& node) {
  const Array x = strings_input(node, 0);
  return call_checked("match_strings", {{"pattern", Tensor::scalar(node.string("pattern", ""))}}, x,
                      {Type::tensor(DType::Bool, x.shape())});
}

Results tokenizer(OnnxNode& node) {
  const Array x = strings_input(node, 0);
  std::vector<std::string> patterns = node.strings("separators");
  const bool is_by_character = patterns == std::vector<std::string>{""};
  const bool keeps_matches = patterns.empty() || is_by_character;
  if (keeps_matches) patterns = {is_by_character ? "(?s)." : node.string("tokenexp")};
  node.ignore("tokenexp");
  const int64_t least = count_attribute(node, "mincharnum");
  const Attributes attributes{{"patterns", Tensor::vector(patterns)},
                              {"keeps_matches", Tensor::scalar(keeps_matches)},
                              {"marks", Tensor::scalar(node.flag("mark"))},
                              {"least_characters", Tensor::scalar(least)},
                              {"padding", Tensor::scalar(node.string("pad_value"))}};
  return call_checked("tokenize", attributes, x, {tokens_of(x)});
}

/// The n-grams of TfIdfVectorizer's pool that have a wanted length, for the routine to count.
Attributes read_ngrams(OnnxNode& node, const std::vector<int64_t>& pool,
                       const std::vector<int64_t>& columns, const std::vector<double>& weights) {
  const auto starts = concatenated(node.integers("ngram_counts"), {std::ssize(pool)});
  if (starts.front() < 0 || !std::ranges::is_sorted(starts)) {
    invalid_model("attribute 'ngram_counts' must be ascending positions in the pool");
  }
  const int64_t shortest = node.integer("min_gram_length");
  const int64_t longest = node.integer("max_gram_length");
  std::vector<int64_t> tokens;
  std::vector<int64_t> lengths;
  std::vector<int64_t> used_columns;
  std::vector<double> used_weights;
  size_t ngram = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    for (int64_t first = starts[length - 1]; first < starts[length]; first += length, ++ngram) {
      if (first + length > starts[length] || ngram >= columns.size()) {
        invalid_model("the pool does not fit 'ngram_counts' and 'ngram_indexes'");
      }
      if (length < shortest || length > longest) continue;
      append(tokens, subrange(pool, first, first + length));
      lengths.push_back(length);
      used_columns.push_back(columns[ngram]);
      used_weights.push_back(weights[ngram]);
    }
  }
  return {{"pool", Tensor::vector(tokens)},
          {"lengths", Tensor::vector(lengths)},
          {"columns", Tensor::vector(used_columns)},
          {"weights", Tensor::vector(used_weights)},
          {"skips", Tensor::scalar(node.integer("max_skip_count"))}};
}

Results tf_idf_vectorizer(OnnxNode& node) {
  enum class Mode : uint8_t { Tf, Idf, TfIdf };
  Builder& builder = node.builder();
  const Array x = node.input(0);
  const auto mode = static_cast<Mode>(node.choice("mode", {"TF", "IDF", "TFIDF"}));
  const std::vector<int64_t> columns = node.integers("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) > kMaxExtent) {
    invalid_model("attribute 'ngram_indexes' must list positions in the output");
  }
  const int64_t width = std::ranges::max(columns) + 1;
  std::vector<double> weights = node.reals("weights");
  if (mode == Mode::Tf || weights.empty()) weights.assign(columns.size(), 1);
  if (weights.size() != columns.size()) invalid_model("there must be one weight for each n-gram");
  const Tensor& pool = node.tensor(x.dtype() == DType::String ? "pool_strings" : "pool_int64s");
  Attributes attributes = read_ngrams(
      node, builder.demand(order_keys(builder.constant(pool))).integers(), columns, weights);
  attributes["adds"] = Tensor::scalar(mode != Mode::Idf);
  attributes["width"] = Tensor::scalar(width);

  const Shape outer = subrange(x.shape(), 0, std::max<size_t>(x.rank(), 1) - 1);
  const Array rows = reshape(order_keys(x), {product(outer), x.rank() == 0 ? 1 : x.dim(-1)});
  const Array counts = builder.call("count_ngrams", attributes, {rows},
                                    {Type::tensor(DType::F32, {rows.dim(0), width})})[0];
  return reshape(counts, concatenated(outer, {width}));
}

constexpr auto kOperators = std::to_array<Operator>({
    {"RegexFullMatch", regex_full_match},
    {"StringConcat", string_concat},
    {"StringNormalizer", string_normalizer},
    {"StringSplit", string_split},
    {"TfIdfVectorizer", tf_idf_vectorizer},
    {"com.microsoft.Tokenizer", tokenizer},
});

}  // namespace

std::span<const Operator> text_operators() { return kOperators; }

}  // namespace oj
