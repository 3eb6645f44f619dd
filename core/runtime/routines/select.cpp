// Routines that find the indices of elements.
#include <array>
#include <memory_resource>
#include <numeric>
#include <unordered_map>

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

/// Leaves the `k` smallest of `keys` in `best`, by inserting each that beats the last kept so far.
void insert_smallest(std::span<const int64_t> keys, int64_t k, std::vector<KeyAndIndex>& best) {
  best.resize(static_cast<size_t>(k));
  const auto insert = [&](int64_t index, int64_t place) {
    for (; place > 0 && best[place - 1].first > keys[index]; --place) best[place] = best[place - 1];
    best[place] = {keys[index], index};
  };
  for (int64_t index = 0; index < k; ++index) insert(index, index);
  for (int64_t index = k, bound = best.back().first; index < std::ssize(keys); ++index) {
    if (keys[index] >= bound) continue;
    insert(index, k - 1);
    bound = best.back().first;
  }
}

/// The same for any `k`. Most keys cost one comparison, with the
/// largest that was kept when the candidates were last thinned out.
void find_smallest(std::span<const int64_t> keys, int64_t k, std::vector<KeyAndIndex>& best) {
  constexpr int64_t kMostInserted = 32;
  if (k <= kMostInserted) return insert_smallest(keys, k, best);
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
    const auto slice = [&](int64_t i) {
      return keys.elements<int64_t>().subspan(i * width, width);
    };
    const auto bytes_of = [&](int64_t i) {
      return std::string_view(reinterpret_cast<const char*>(slice(i).data()),
                              slice(i).size_bytes());
    };
    Pacer pacer;
    std::vector<int64_t> group_of(keys.shape().front());
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<std::string_view, int64_t> first_with(group_of.size(), &memory);
    std::vector<int64_t> firsts;
    for (int64_t i = 0; i < std::ssize(group_of); ++i) {
      pacer.spend(width + 50);
      group_of[i] = first_with.try_emplace(bytes_of(i), i).first->second;
      if (group_of[i] == i) firsts.push_back(i);
    }
    const auto is_before = [&](int64_t a, int64_t b) {
      pacer.spend(width + 4);
      return std::ranges::lexicographical_compare(slice(a), slice(b));
    };
    if (is_sorted_) std::ranges::sort(firsts, is_before);

    std::vector<int64_t> number_of(group_of.size());
    for (int64_t number = 0; const int64_t first : firsts) number_of[first] = number++;
    std::vector<int64_t> counts(firsts.size());
    for (int64_t& group : group_of) {
      pacer.spend(10);
      group = number_of[group];
      ++counts[group];
    }
    return {Tensor::vector(firsts), Tensor::vector(group_of), Tensor::vector(counts)};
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
