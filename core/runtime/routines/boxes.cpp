// Routines on the boxes of object detectors.
#include <array>
#include <cmath>
#include <optional>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

struct Side {
  float low;
  float high;

  float length() const { return high - low; }
  float overlap(const Side& other) const {
    return std::max(std::min(high, other.high) - std::max(low, other.low), 0.0F);
  }
};

struct Box {
  Side first;
  Side second;

  float area() const { return first.length() * second.length(); }
  float intersection_over_union(const Box& other) const {
    const float shared = first.overlap(other.first) * second.overlap(other.second);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }
};

/// ONNX's NonMaxSuppression, with the same inputs.
class SuppressBoxes {
 public:
  explicit SuppressBoxes(const Attributes& attributes)
      : is_centred_(attributes.at("centred").integer_at(0) != 0) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext& context) const {
    const Tensor& scores = inputs[1].tensor;
    const int64_t classes = scores.shape()[1];
    const int64_t count = scores.shape()[2];
    Thresholds thresholds;
    if (is_given(inputs[2])) thresholds.most = inputs[2].tensor.integer_at(0);
    if (is_given(inputs[3])) thresholds.overlap = static_cast<float>(inputs[3].tensor.real_at(0));
    if (is_given(inputs[4])) thresholds.score = static_cast<float>(inputs[4].tensor.real_at(0));

    std::vector<std::vector<int64_t>> kept(static_cast<size_t>(floor_div(scores.size(), count)));
    share_work(context, std::ssize(kept), 5 * count, [&](int64_t task, int64_t end, int) {
      for (; task < end; ++task) {
        kept[task] = choose(inputs[0].tensor.data<float>() + task / classes * count * 4,
                            scores.elements<float>().subspan(task * count, count), thresholds);
      }
    });
    std::vector<int64_t> rows;
    for (int64_t task = 0; task < std::ssize(kept); ++task) {
      for (const int64_t box : kept[task])
        append(rows, std::array{task / classes, task % classes, box});
    }
    return {Tensor::of({std::ssize(rows) / 3, 3}, rows)};
  }

 private:
  struct Thresholds {
    int64_t most = 0;
    float overlap = 0;
    std::optional<float> score;
  };

  Box box_at(const float* numbers) const {
    const auto side = [&](float a, float b) {
      return is_centred_ ? Side{a - b / 2, a + b / 2} : Side{std::min(a, b), std::max(a, b)};
    };
    return {side(numbers[0], numbers[2]), side(numbers[1], numbers[3])};
  }

  std::vector<int64_t> choose(const float* boxes, std::span<const float> scores,
                              const Thresholds& thresholds) const {
    // A heap, since few are usually taken. The negated index puts earlier boxes first in a tie.
    std::vector<std::pair<float, int64_t>> candidates;
    for (int64_t index = 0; index < std::ssize(scores); ++index) {
      const float score = scores[index];
      if (thresholds.score && !(score > *thresholds.score)) continue;
      candidates.emplace_back(std::isnan(score) ? -INFINITY : score, -index);
    }
    std::ranges::make_heap(candidates);
    std::vector<Box> kept;
    std::vector<int64_t> indices;
    Pacer pacer;
    for (; !candidates.empty() && std::ssize(kept) < thresholds.most; candidates.pop_back()) {
      pacer.spend(50 + 2 * std::ssize(kept));
      std::ranges::pop_heap(candidates);
      const int64_t index = -candidates.back().second;
      const Box box = box_at(boxes + 4 * index);
      const auto hides_it = [&](const Box& better) {
        return better.intersection_over_union(box) > thresholds.overlap;
      };
      if (std::ranges::any_of(kept, hides_it)) continue;
      kept.push_back(box);
      indices.push_back(index);
    }
    return indices;
  }

  bool is_centred_;
};

constexpr std::array kRoutines{prepared_routine<SuppressBoxes>("suppress_boxes")};

}  // namespace

std::span<const RoutineEntry> boxes_routines() { return kRoutines; }

}  // namespace oj
