// Routines that cut strings into tokens.
#include "core/runtime/routines/tokens.h"

#include <array>

#include "core/runtime/utf8.h"

#include "core/base/cancellation.h"

namespace oj {
namespace {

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
    return tabulate(inputs[0].tensor, "",
                    [&](std::string_view text, Tokens& tokens) { cut(text, tokens); });
  }

 private:
  void cut(std::string_view text, Tokens& tokens) const {
    const bool at_space = delimiter_.empty();
    while (true) {
      if (at_space) text.remove_prefix(run_length(text, true));
      if (at_space && text.empty()) return;
      size_t length = at_space ? run_length(text, false) : text.find(delimiter_);
      if (std::ssize(tokens) == most_splits_) length = text.size();
      tokens.push_back(text.substr(0, length));
      if (length >= text.size()) return;
      text.remove_prefix(length + delimiter_.size());
    }
  }

  std::string delimiter_;
  int64_t most_splits_;
};

constexpr std::array kRoutines{prepared_routine<SplitStrings>("split_strings")};

}  // namespace

std::vector<Datum> tabulate(const Tensor& strings, const std::string& padding,
                            FunctionRef<void(std::string_view, Tokens&)> cut) {
  const auto texts = std::make_shared<StringTable>();
  std::vector<int64_t> handles;
  std::vector<int64_t> counts(static_cast<size_t>(strings.size()));
  Tokens tokens;
  Pacer pacer;
  for (int64_t i = 0; i < strings.size(); ++i) {
    const std::string_view text = strings.string_at(i);
    pacer.spend(100 + 10 * std::ssize(text));
    tokens.clear();
    cut(text, tokens);
    counts[i] = std::ssize(tokens);
    for (const std::string_view token : tokens) handles.push_back(texts->add(token));
  }
  const int64_t width = counts.empty() ? 0 : std::ranges::max(counts);
  Tensor table = Tensor::uninitialized(DType::String, concatenated(strings.shape(), {width}));
  std::ranges::fill(table.elements<int64_t>(), texts->add(padding));
  for (int64_t i = 0, first = 0; i < strings.size(); first += counts[i++])
    std::copy_n(handles.data() + first, counts[i], table.data<int64_t>() + i * width);
  table.set_strings(texts);
  return {table, Tensor::of(strings.shape(), counts)};
}

std::span<const RoutineEntry> tokens_routines() { return kRoutines; }

}  // namespace oj
