// Routines that find the indices of elements.
#include <array>
#include <numeric>

#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// The coordinates of the true elements of a bool tensor, with one row for each axis.
std::vector<Datum> nonzero(std::span<Datum> inputs) {
  const Tensor& mask = inputs[0].tensor;
  const std::span<const uint8_t> flags = mask.elements<uint8_t>();
  const int64_t count = mask.size() - std::ranges::count(flags, 0);
  const int64_t rank = std::ssize(mask.shape());
  const Tensor result = Tensor::uninitialized(DType::I64, {rank, count});
  auto* column = result.data<int64_t>();
  Pacer pacer;
  for (int64_t position = 0; position < mask.size(); ++position) {
    if (flags[position] == 0) continue;
    for (int64_t axis = rank - 1, rest = position; axis >= 0; rest /= mask.shape()[axis--]) {
      column[axis * count] = rest % mask.shape()[axis];
    }
    ++column;
    pacer.spend(4 * rank);
  }
  return {result};
}

std::vector<int64_t> first_integers(int64_t count) {
  std::vector<int64_t> integers(static_cast<size_t>(count));
  std::iota(integers.begin(), integers.end(), 0);
  return integers;
}

using KeyAndIndex = std::pair<int64_t, int64_t>;

/// Leaves the `k` smallest of `keys` in `best`, in order. Most keys cost one comparison, with the
/// largest that was kept when the candidates were last thinned out.
void find_smallest(std::span<const int64_t> keys, int64_t k, std::vector<KeyAndIndex>& best) {
  Pacer pacer;
  const auto keep_best = [&] {
    std::ranges::nth_element(best, best.begin() + k - 1, paced(pacer));
    best.resize(static_cast<size_t>(k));
    return best.back().first;
  };
  best.clear();
  best.reserve(std::min<size_t>(2 * k, keys.size()));
  for (int64_t index = 0; index < k; ++index) {
    pacer.spend();
    best.emplace_back(keys[index], index);
  }
  int64_t bound = keep_best();
  for (int64_t index = k; index < std::ssize(keys); ++index) {
    if (keys[index] >= bound) continue;
    best.emplace_back(keys[index], index);
    if (std::ssize(best) == 2 * k) bound = keep_best();
  }
  keep_best();
  std::ranges::sort(best, paced(pacer));
}

/// The indices of the smallest keys along the last axis. Inputs: the keys, and how many to find.
std::vector<Datum> smallest(std::span<Datum> inputs, const RoutineContext& context) {
  const Tensor& keys = inputs[0].tensor;
  const int64_t length = keys.shape().back();
  const int64_t k = inputs[1].tensor.integer_at(0);
  Extents shape = keys.shape();
  shape.back() = k;
  const Tensor result = Tensor::uninitialized(DType::I64, shape);
  if (result.size() == 0) return {result};
  share_work(context, keys.size() / length, length + 50 * k, [&](int64_t row, int64_t end, int) {
    for (std::vector<KeyAndIndex> best; row < end; ++row) {
      find_smallest(keys.elements<int64_t>().subspan(row * length, length), k, best);
      std::ranges::transform(best, result.data<int64_t>() + row * k, &KeyAndIndex::second);
    }
  });
  return {result};
}

/// For each string, how many distinct ones sort before it.
std::vector<Datum> rank_strings(std::span<Datum> inputs) {
  const Tensor& strings = inputs[0].tensor;
  Pacer pacer;
  std::map<std::string_view, int64_t, decltype(paced(pacer))> ranks(paced(pacer));
  for (int64_t i = 0; i < strings.size(); ++i) ranks.emplace(strings.string_at(i), 0);
  for (int64_t next = 0; auto& [text, rank] : ranks) rank = next++;
  const auto rank_at = [&](int64_t i) { return ranks.at(strings.string_at(i)); };
  return {Tensor::of(strings.shape(), map_to_vector(first_integers(strings.size()), rank_at))};
}

/// Groups the equal slices along the first axis of some keys. Gives each group's first slice, each
/// slice's group, and each group's size.
class Unique {
 public:
  explicit Unique(const Attributes& attributes)
      : is_sorted_(attributes.at("sorted").integer_at(0) != 0) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext&) const {
    const Tensor& keys = inputs[0].tensor;
    const int64_t width = element_count(std::span(keys.shape()).subspan(1));
    Pacer pacer;
    const auto is_before = [&](int64_t a, int64_t b) {
      pacer.spend(width + 4);
      const auto slice = [&](int64_t i) {
        return keys.elements<int64_t>().subspan(i * width, width);
      };
      return std::ranges::lexicographical_compare(slice(a), slice(b));
    };
    std::vector<int64_t> order = first_integers(keys.shape().front());
    std::ranges::sort(order, is_before);

    using Group = std::span<const int64_t>;
    std::vector<Group> groups;
    for (auto first = order.begin(); first != order.end();) {
      const auto end =
          std::find_if(first, order.end(), [&](int64_t i) { return is_before(*first, i); });
      std::iter_swap(first, std::min_element(first, end));
      groups.emplace_back(std::exchange(first, end), end);
    }
    const auto first_of = [](Group group) { return group.front(); };
    if (!is_sorted_) std::ranges::sort(groups, paced(pacer), first_of);
    std::vector<int64_t> group_of(order.size());
    for (int64_t number = 0; number < std::ssize(groups); ++number) {
      pacer.spend(std::ssize(groups[number]));
      for (const int64_t member : groups[number]) group_of[member] = number;
    }
    const auto size_of = [](Group group) -> int64_t { return std::ssize(group); };
    return {Tensor::vector(map_to_vector(groups, first_of)), Tensor::vector(group_of),
            Tensor::vector(map_to_vector(groups, size_of))};
  }

 private:
  bool is_sorted_;
};

constexpr std::array kRoutines{
    plain_routine<nonzero>("nonzero"),
    plain_routine<rank_strings>("rank_strings"),
    threaded_routine<smallest>("smallest"),
    prepared_routine<Unique>("unique"),
};

}  // namespace

std::span<const RoutineEntry> select_routines() { return kRoutines; }

}  // namespace oj
