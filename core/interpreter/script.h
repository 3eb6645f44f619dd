#pragma once

#include <optional>
#include <vector>

#include "core/ir/kernel.h"

namespace oj {

/// Computes one expression into the register of the same number.
struct Instruction {
  Expr expr;
  std::vector<size_t> operands;  ///< For a Load: its mask, and the data's part of its position.
  bool varies = false;           ///< Whether its lanes differ.
  size_t buffer = 0;             ///< Of a Load.
  Dim index;                     ///< An Index, or the rest of a Load's position.
  std::optional<Dim> stride;     ///< Of `index` from lane to lane, if it has just one.
  std::vector<size_t> body;      ///< What a Reduce or a Follow runs in each iteration.
};

/// One stage of a kernel, with its expressions put in order and each hoisted out of the reductions
/// that it does not depend on.
struct Script {
  struct Write {
    size_t buffer;
    DType dtype;
    Dim position;
    Dim stride;
    size_t value;
    size_t mask;
  };

  std::vector<Dim> outer_axes;
  Dim lane_axis;  ///< The innermost axis, which runs many elements at a time; or 0 if none does.
  std::vector<Instruction> instructions;
  std::vector<size_t> each_row;  ///< Instructions to run once for each value of the outer axes.
  std::vector<size_t> each_run;  ///< And for each run of lanes.
  std::vector<Write> writes;
};

/// `buffers` are the values that the stage touches, in the order that the script numbers them.
Script write_script(const Compute& stage, const std::vector<Value>& buffers);

}  // namespace oj
