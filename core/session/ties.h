#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/runtime/signature.h"

namespace oj {

/// Which outputs of a model feed which inputs of its next run. Any number of states can share it.
class Ties {
 public:
  /// An output's name and an input's. A `*` in both stands for the same text, which is any.
  using Names = std::pair<std::string, std::string>;

  struct Tie {
    size_t input;  ///< Among the model's inputs and then its overridable initialisers.
    size_t output;
  };

  /// Throws InvalidInput if a name is unknown, or the types of a pair differ.
  Ties(const Signature& model, const std::vector<Names>& ties);

  const std::vector<Tie>& all() const { return ties_; }
  const Port& port(size_t input) const;
  size_t model_outputs() const { return model_.outputs.size(); }

  /// The model as a run with a state sees it: without the tied outputs, and with the tied inputs as
  /// overridable ones.
  const Signature& signature() const { return signature_; }

  /// Where the model has each input of `signature()`, and each output.
  const std::vector<size_t>& input_positions() const { return input_positions_; }
  const std::vector<size_t>& output_positions() const { return output_positions_; }

  /// Zeros. A dynamic dim takes the size of a like-named dim, or else the tied output's fixed size.
  /// The one that remains is the one that grows, and starts at 0. With `prefers_growth`, so does a
  /// lone dynamic dim even if the output's size is fixed, as that of a sliding window is.
  Datum first_value(const Tie& tie, std::span<const Datum> arguments, bool prefers_growth) const;

 private:
  void tie(size_t output, size_t input);

  Signature model_;
  Signature signature_;
  std::vector<size_t> input_positions_;
  std::vector<size_t> output_positions_;
  std::vector<Tie> ties_;
};

}  // namespace oj
