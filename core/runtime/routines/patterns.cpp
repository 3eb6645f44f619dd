// Routines with regular expressions. They alone need RE2, which exported libraries go without.
#include <re2/re2.h>

#include <array>

#include "core/base/cancellation.h"
#include "core/runtime/routines/tokens.h"
#include "core/runtime/utf8.h"

namespace oj {
namespace {

std::unique_ptr<RE2> compile(std::string_view pattern) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  auto compiled = std::make_unique<RE2>(std::string(pattern), options);
  if (!compiled->ok())
    invalid_model("the pattern '{}' is not valid: {}", pattern, compiled->error());
  return compiled;
}

class MatchStrings {
 public:
  explicit MatchStrings(const Attributes& attributes)
      : pattern_(compile(attributes.at("pattern").string_at(0))) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor& strings = inputs[0].tensor;
    const Tensor matches = Tensor::uninitialized(DType::Bool, strings.shape());
    Pacer pacer;
    for (int64_t i = 0; i < strings.size(); ++i) {
      const std::string_view text = strings.string_at(i);
      pacer.spend(100 + 4 * std::ssize(text));
      matches.data<bool>()[i] = RE2::FullMatch({text.data(), text.size()}, *pattern_);
    }
    return {matches};
  }

 private:
  std::unique_ptr<RE2> pattern_;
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
    return {tabulate(inputs[0].tensor, padding_,
                     [&](std::string_view text, Tokens& tokens) { cut(text, tokens); })[0]};
  }

 private:
  void cut(std::string_view text, Tokens& tokens) const {
    tokens.push_back(text);
    for (const std::unique_ptr<RE2>& pattern : patterns_) {
      for (const std::string_view piece : std::exchange(tokens, {}))
        cut_by(*pattern, piece, tokens);
    }
    if (marks_) {
      tokens.insert(tokens.begin(), "\x02");
      tokens.emplace_back("\x03");
    }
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
    prepared_routine<Tokenize>("tokenize"),
};

}  // namespace

std::span<const RoutineEntry> patterns_routines() { return kRoutines; }

}  // namespace oj
