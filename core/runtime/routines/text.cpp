// Routines that join, filter and count strings.
#include <array>
#include <clocale>
#include <cwctype>
#include <optional>
#include <set>
#include <unordered_map>

#include "core/runtime/routine_support.h"
#include "core/runtime/utf8.h"

namespace oj {
namespace {

/// Joins the strings of two tensors of one shape.
std::vector<Datum> join_strings(std::span<Datum> inputs) {
  const Tensor& left = inputs[0].tensor;
  std::string joined;
  return {Tensor::of_strings(left.shape(), [&](int64_t i) -> std::string_view {
    return joined.assign(left.string_at(i)).append(inputs[1].tensor.string_at(i));
  })};
}

/// Changes the case of UTF-8 text as a language does, without touching the process's locale.
class LetterCase {
 public:
  explicit LetterCase(const std::string& name) : locale_(open(name), freelocale) {
    for (wint_t letter = 0; letter < kAscii; ++letter) {
      const std::array forms{towlower_l(letter, locale_.get()), towupper_l(letter, locale_.get())};
      for (size_t i = 0; i < forms.size(); ++i)
        ascii_[i][letter] = static_cast<char>(forms[i] < kAscii ? forms[i] : 0);
    }
  }

  std::string convert(std::string_view text, bool to_upper) const {
    std::string converted;
    while (!text.empty()) {
      if (const auto byte = static_cast<unsigned char>(text.front()); byte < kAscii) {
        if (const char known = ascii_[to_upper ? 1 : 0][byte]; known != 0) {
          converted += known;
          text.remove_prefix(1);
          continue;
        }
      }
      append_character(converted,
                       (to_upper ? towupper_l : towlower_l)(take_character(text), locale_.get()));
    }
    return converted;
  }

 private:
  static constexpr wint_t kAscii = 128;

  static locale_t open(const std::string& name) {
    // Only Turkish and Azeri pair letters otherwise than Unicode does, by their dotless i.
    const bool is_special = name.starts_with("tr") || name.starts_with("az");
    const std::string language =
        is_special ? name.substr(0, 2) + (name[0] == 't' ? "_TR" : "_AZ") : "C";
    const locale_t locale = newlocale(LC_CTYPE_MASK, (language + ".UTF-8").c_str(), nullptr);
    if (locale == nullptr) unsupported("the locale {}.UTF-8 is not installed", language);
    return locale;
  }

  std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> locale_;
  std::array<std::array<char, kAscii>, 2>
      ascii_{};  // Lower and upper case; 0 if that is not ASCII.
};

/// ONNX's StringNormalizer, on a vector.
class NormalizeStrings {
 public:
  explicit NormalizeStrings(const Attributes& attributes)
      : letter_case_(std::string(attributes.at("locale").string_at(0))),
        action_(attributes.at("action").string_at(0)),
        is_case_sensitive_(attributes.at("case_sensitive").integer_at(0) != 0) {
    const Tensor& words = attributes.at("stopwords");
    for (int64_t i = 0; i < words.size(); ++i) stopwords_.insert(comparable(words.string_at(i)));
  }

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor& words = inputs[0].tensor;
    const bool keeps_case = action_ == "NONE";
    const bool to_upper = action_ == "UPPER";
    std::vector<std::string> kept;
    kept.reserve(static_cast<size_t>(words.size()));
    for (int64_t i = 0; i < words.size(); ++i) {
      const std::string_view word = words.string_at(i);
      if (!stopwords_.empty() && stopwords_.contains(comparable(word))) continue;
      kept.push_back(keeps_case ? std::string(word) : letter_case_.convert(word, to_upper));
    }
    if (kept.empty()) kept.emplace_back();
    return {Tensor::vector(kept)};
  }

 private:
  std::string comparable(std::string_view word) const {
    return is_case_sensitive_ ? std::string(word) : letter_case_.convert(word, false);
  }

  LetterCase letter_case_;
  std::string action_;
  bool is_case_sensitive_;
  std::set<std::string> stopwords_;
};

/// Adds up the weights of the known n-grams in each row of an int64 matrix, or else just notes
/// them. The n-grams lie end to end in `pool`.
class CountNgrams {
 public:
  explicit CountNgrams(const Attributes& attributes)
      : width_(attributes.at("width").integer_at(0)),
        skips_(attributes.at("skips").integer_at(0)),
        adds_(attributes.at("adds").integer_at(0) != 0) {
    const Tensor& lengths = attributes.at("lengths");
    for (int64_t ngram = 0, next = 0; ngram < lengths.size(); ++ngram) {
      int64_t prefix = 0;
      for (const int64_t end = next + lengths.integer_at(ngram); next < end; ++next) {
        const Edge edge{prefix, attributes.at("pool").integer_at(next)};
        prefix = extensions_.try_emplace(edge, extensions_.size() + 1).first->second;
      }
      ngrams_.resize(extensions_.size() + 1);
      ngrams_[prefix] = Ngram{attributes.at("columns").integer_at(ngram),
                              static_cast<float>(attributes.at("weights").real_at(ngram))};
    }
  }

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor& tokens = inputs[0].tensor;
    const int64_t length = tokens.shape()[1];
    const Tensor counts = Tensor::zeros(DType::F32, {tokens.shape()[0], width_});
    Pacer pacer;
    for (int64_t row = 0; row < tokens.shape()[0]; ++row) {
      for (int64_t start = 0; start < length; ++start) {
        const auto rest = tokens.elements<int64_t>().subspan(row * length + start, length - start);
        for (int64_t skip = 0; skip <= std::min(skips_, length - start); ++skip) {
          pacer.spend(50);
          count_prefixes(rest, skip, counts.data<float>() + row * width_);
        }
      }
    }
    return {counts};
  }

 private:
  using Edge = std::pair<int64_t, int64_t>;  ///< In a trie: a prefix, and the token after it.
  struct EdgeHash {
    size_t operator()(const Edge& edge) const { return mix(edge.first, edge.second); }
  };
  struct Ngram {
    int64_t column;
    float weight;
  };

  void count_prefixes(std::span<const int64_t> tokens, int64_t skip, float* counts) const {
    for (int64_t i = 0, prefix = 0; i < std::ssize(tokens); i += skip + 1) {
      const auto found = extensions_.find({prefix, tokens[i]});
      if (found == extensions_.end()) return;
      prefix = found->second;
      const std::optional<Ngram>& ngram = ngrams_[prefix];
      // A single token is the same n-gram at every skip.
      if (!ngram || (i == 0 && skip > 0)) continue;
      counts[ngram->column] = (adds_ ? counts[ngram->column] : 0) + ngram->weight;
    }
  }

  int64_t width_;
  int64_t skips_;
  bool adds_;
  std::unordered_map<Edge, int64_t, EdgeHash> extensions_;
  std::vector<std::optional<Ngram>> ngrams_;  ///< For each prefix.
};

constexpr std::array kRoutines{
    prepared_routine<CountNgrams>("count_ngrams"),
    plain_routine<join_strings>("join_strings"),
    prepared_routine<NormalizeStrings>("normalize_strings"),
};

}  // namespace

std::span<const RoutineEntry> text_routines() { return kRoutines; }

}  // namespace oj
