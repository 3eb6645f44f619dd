#pragma once

#include <string>
#include <vector>

#include "core/onnx/build/node.h"
#include "core/onnx/ops/common/named_activation.h"

namespace oj {

/// What a stage of a Strip computes for each element of `local`, as a new local.
Value add_local_stage(Strip& strip, DType dtype, const Shape& shape,
                      FunctionRef<Expr(const Coordinates&)> element);

/// The time loop of an RNN, GRU or LSTM. It is one Strip whose tasks are the directions and blocks
/// of the batch, and a cell is written as the stages of one step.
///
/// Formulas are in terms of one hidden unit of one row of the batch.
class Recurrence {
 public:
  struct Cell {
    int gates;
    int states;
    std::vector<std::string> activations;  ///< The defaults for one direction.
  };

  /// `weights` and `recurrent_weights` are ONNX's W and R. R may come with a scale for each of
  /// its rows. The other operands come from `node`.
  Recurrence(OnnxNode& node, const Cell& cell, const Array& weights, const Array& recurrent_weights,
             const Array& recurrent_scales = {});

  /// The hidden state (0) or the cell state (1) from the step before.
  const Value& state(size_t number) const { return previous_[number]; }

  /// Adds a stage that computes `formula`, and returns the local that holds it.
  Value keep(const Expr& formula);

  /// Adds a stage that multiplies a local by `count` gates of R from `first`, and adds their bias.
  Value multiply(const Value& local, int first, int count);

  /// This unit's element of a local. That of a product has a `part` for each gate.
  Expr at(const Value& local, int part = 0) const;

  /// What the input and its bias contribute to a gate.
  Expr input(int gate) const;

  /// This unit's element of an input of shape [directions, parts * hidden size].
  Expr parameter(size_t input, int part, int parts) const;

  Expr clip(const Expr& x) const { return clip_ ? clamp(x, -*clip_, *clip_) : x; }
  Expr activate(size_t function, const Expr& x) const;

  /// Ends the step with the new states, and returns the operator's outputs.
  Results finish(const std::vector<Expr>& states);

 private:
  void read_sizes(const Array& x);
  void project_input(const Array& x, const Array& weights);
  void start_state(size_t input);
  Expr length_of(const Dim& row, const Expr& mask) const;
  Array padded(const Array& by_step) const;
  Array final_state(size_t number, const Array& last) const;

  OnnxNode& node_;
  int gates_;
  bool batch_first_;
  DType dtype_;  ///< That the states are kept in.
  std::optional<double> clip_;
  Dim steps_;  ///< Those that run, which are as many as the longest row has.
  Dim padded_steps_, directions_, batch_, hidden_, rows_per_task_;
  Dim direction_, step_, time_, local_row_, row_, unit_;
  Expr in_batch_ = true;
  std::vector<NamedActivation> activations_;
  Array recurrent_weights_, recurrent_scales_, bias_, lengths_, projected_;
  std::vector<Array> initial_;
  std::vector<Value> previous_, latest_;
  Strip strip_;
};

}  // namespace oj
