// Routines that match strings and cut them into tokens.
#include <re2/re2.h>

#include <array>

#include "core/runtime/routine_support.h"
#include "core/runtime/utf8.h"

namespace oj {
namespace {

using Tokens = std::vector<std::string_view>;

std::unique_ptr<RE2> compile(const std::string& pattern) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  auto compiled = std::make_unique<RE2>(pattern, options);
  if (!compiled->ok())
    invalid_model("the pattern '{}' is not valid: {}", pattern, compiled->error());
  return compiled;
}

/// The tokens of each string along a new last axis, filled up with `padding`; and their numbers.
std::vector<Datum> tabulate(const Tensor& strings, const std::string& padding,
                            FunctionRef<Tokens(std::string_view)> cut) {
  std::vector<Tokens> rows(static_cast<size_t>(strings.size()));
  for (int64_t i = 0; i < strings.size(); ++i) rows[i] = cut(strings.string_at(i));
  const auto counts =
      map_to_vector(rows, [](const Tokens& row) -> int64_t { return std::ssize(row); });
  const int64_t width = rows.empty() ? 0 : std::ranges::max(counts);
  Tensor table = Tensor::uninitialized(DType::String, concatenated(strings.shape(), {width}));
  const auto texts = std::make_shared<StringTable>();
  std::ranges::fill(table.elements<int64_t>(), texts->intern(padding));
  for (int64_t i = 0; i < strings.size(); ++i) {
    std::ranges::transform(rows[i], table.data<int64_t>() + i * width,
                           [&](std::string_view token) { return texts->intern(token); });
  }
  table.set_strings(texts);
  return {table, Tensor::of(strings.shape(), counts)};
}

class MatchStrings {
 public:
  explicit MatchStrings(const Attributes& attributes)
      : pattern_(compile(attributes.at("pattern").string_at(0))) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor& strings = inputs[0].tensor;
    const Tensor matches = Tensor::uninitialized(DType::Bool, strings.shape());
    for (int64_t i = 0; i < strings.size(); ++i) {
      matches.data<bool>()[i] = RE2::FullMatch(strings.string_at(i), *pattern_);
    }
    return {matches};
  }

 private:
  std::unique_ptr<RE2> pattern_;
};

/// The length of the run of white space, or else of other characters, that `text` starts with.
size_t run_length(std::string_view text, bool of_space) {
  constexpr std::u32string_view kSpaces =
      U"\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\x1680\x2000\x2001\x2002\x2003\x2004\x2005\x2006\x2007"
      U"\x2008\x2009\x200a\x2028\x2029\x202f\x205f\x3000";
  for (std::string_view rest = text; !rest.empty();) {
    const size_t length = text.size() - rest.size();
    if (contains(kSpaces, take_character(rest)) != of_space) return length;
  }
  return text.size();
}

/// ONNX's StringSplit, which is Python's `str.split`.
class SplitStrings {
 public:
  explicit SplitStrings(const Attributes& attributes)
      : delimiter_(attributes.at("delimiter").string_at(0)),
        most_splits_(attributes.at("maxsplit").integer_at(0)) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    return tabulate(inputs[0].tensor, "", [&](std::string_view text) { return cut(text); });
  }

 private:
  Tokens cut(std::string_view text) const {
    const bool at_space = delimiter_.empty();
    for (Tokens tokens;;) {
      if (at_space) text.remove_prefix(run_length(text, true));
      if (at_space && text.empty()) return tokens;
      size_t length = at_space ? run_length(text, false) : text.find(delimiter_);
      if (std::ssize(tokens) == most_splits_) length = text.size();
      tokens.push_back(text.substr(0, length));
      if (length >= text.size()) return tokens;
      text.remove_prefix(length + delimiter_.size());
    }
  }

  std::string delimiter_;
  int64_t most_splits_;
};

/// ONNX Runtime's Tokenizer. Tokens are the matches of the patterns, or else what lies between
/// them.
class Tokenize {
 public:
  explicit Tokenize(const Attributes& attributes)
      : keeps_matches_(attributes.at("keeps_matches").integer_at(0) != 0),
        marks_(attributes.at("marks").integer_at(0) != 0),
        least_characters_(attributes.at("least_characters").integer_at(0)),
        padding_(attributes.at("padding").string_at(0)) {
    const Tensor& patterns = attributes.at("patterns");
    for (int64_t i = 0; i < patterns.size(); ++i)
      patterns_.push_back(compile(patterns.string_at(i)));
  }

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    return {
        tabulate(inputs[0].tensor, padding_, [&](std::string_view text) { return cut(text); })[0]};
  }

 private:
  Tokens cut(std::string_view text) const {
    Tokens tokens{text};
    for (const std::unique_ptr<RE2>& pattern : patterns_) {
      for (const std::string_view piece : std::exchange(tokens, {}))
        cut_by(*pattern, piece, tokens);
    }
    if (marks_) {
      tokens.insert(tokens.begin(), "\x02");
      tokens.emplace_back("\x03");
    }
    return tokens;
  }

  void cut_by(const RE2& pattern, std::string_view text, Tokens& tokens) const {
    const auto offer = [&](std::string_view token) {
      const bool is_long_enough = count_characters(token) >= least_characters_;
      if (is_long_enough) tokens.push_back(token);
      return is_long_enough;
    };
    std::string_view rest = text;
    re2::StringPiece match;
    while (!rest.empty() && pattern.Match({text.data(), text.size()}, text.size() - rest.size(),
                                          text.size(), RE2::UNANCHORED, &match, 1)) {
      const auto gap = static_cast<size_t>(match.data() - rest.data());
      const bool is_token =
          offer(keeps_matches_ ? rest.substr(gap, match.size()) : rest.substr(0, gap));
      rest.remove_prefix(gap);
      if (keeps_matches_ ? is_token : !match.empty()) {
        rest.remove_prefix(match.size());
      } else if (!rest.empty()) {
        take_character(rest);
      }
    }
    if (!keeps_matches_) offer(rest);
  }

  std::vector<std::unique_ptr<RE2>> patterns_;
  bool keeps_matches_;
  bool marks_;
  int64_t least_characters_;  ///< At least 1.
  std::string padding_;
};

constexpr std::array kRoutines{
    prepared_routine<MatchStrings>("match_strings"),
    prepared_routine<SplitStrings>("split_strings"),
    prepared_routine<Tokenize>("tokenize"),
};

}  // namespace

std::span<const RoutineEntry> tokens_routines() { return kRoutines; }

}  // namespace oj
