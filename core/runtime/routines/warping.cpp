// Dynamic time warping, by which Whisper aligns tokens with frames of sound.
#include <array>
#include <cmath>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

enum class Step : uint8_t { Diagonal, Down, Right };

/// Takes an f32 matrix of costs. Gives the rows and then the columns of the cheapest path from
/// its first corner to its last. Any tie is a step to the right, as in Whisper.
std::vector<Datum> warping_path(std::span<Datum> inputs) {
  const Tensor& costs = inputs[0].tensor;
  if (costs.size() == 0) return {Tensor::zeros(DType::I32, {2, 0})};
  const int64_t rows = costs.shape()[0];
  const int64_t columns = costs.shape()[1];
  const Tensor steps = Tensor::uninitialized(DType::U8, costs.shape());
  std::vector<float> totals(static_cast<size_t>(columns), INFINITY);
  for (int64_t row = 0; row < rows; ++row) {
    float diagonal = row == 0 ? 0 : INFINITY;
    float left = INFINITY;
    for (int64_t column = 0; column < columns; ++column) {
      const float above = totals[column];
      const Step step = diagonal < above && diagonal < left ? Step::Diagonal
                        : above < diagonal && above < left  ? Step::Down
                                                            : Step::Right;
      const float before = step == Step::Diagonal ? diagonal : step == Step::Down ? above : left;
      steps.data<Step>()[row * columns + column] = step;
      left = totals[column] = before + costs.data<float>()[row * columns + column];
      diagonal = above;
    }
  }

  std::vector<int32_t> path_rows, path_columns;
  for (int64_t row = rows - 1, column = columns - 1; row >= 0 && column >= 0;) {
    path_rows.push_back(static_cast<int32_t>(row));
    path_columns.push_back(static_cast<int32_t>(column));
    const Step step = steps.data<Step>()[row * columns + column];
    if (step != Step::Right) --row;
    if (step != Step::Down) --column;
  }
  std::ranges::reverse(path_rows);
  std::ranges::reverse(path_columns);
  return {Tensor::of({2, std::ssize(path_rows)}, concatenated(path_rows, path_columns))};
}

constexpr std::array kRoutines{plain_routine<warping_path>("warping_path")};

}  // namespace

std::span<const RoutineEntry> warping_routines() { return kRoutines; }

}  // namespace oj
