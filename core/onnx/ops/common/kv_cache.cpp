#include "core/onnx/ops/common/kv_cache.h"

#include "core/onnx/ops/common/operands.h"

namespace oj {

KvCache::KvCache(const StepLengths& lengths, std::optional<int64_t> window)
    : lengths_(lengths), window_(window) {
  Builder& builder = lengths.total.builder();
  const Dim& stored = lengths.stored;
  rows_ = window ? max(min(stored + lengths.new_keys, lengths.longest), 0)
                 : max(lengths.longest, stored);
  const bool always_appends = builder.are_equal(lengths.new_keys, lengths.queries);
  const auto before = [&](const Coordinates& i, const Dim& count) {
    const Expr added = lengths.unpadded ? lengths.unpadded.at(i) : Expr(count);
    return max(lengths.total.at(i) - added, 0);
  };
  past_rows_ = builder.compute(DType::I64, lengths.total.shape(), [&](const Coordinates& i) {
    const Expr total = lengths.total.at(i);
    const Expr past = before(i, lengths.new_keys);
    const Expr rows = window ? resident(past) : past;
    Expr fits = (total > 0) & (rows <= stored) &
                (window ? total <= lengths.longest : rows + lengths.new_keys <= rows_);
    if (lengths.unpadded) {
      fits = fits & in_range(lengths.unpadded.at(i), lengths.new_keys + 1) &
             (lengths.unpadded.at(i) <= total);
    }
    return builder.require(fits, rows, "a sequence length does not fit the cache");
  });
  first_query_ =
      always_appends && !window
          ? past_rows_
          : builder.compute(DType::I64, lengths.total.shape(),
                            [&](const Coordinates& i) { return before(i, lengths.queries); });
  rows_in_use_ = rows_;
  if (window || stored == 0) return;
  // The shortest past, negated, and the longest.
  const std::string key = format("the pasts of {} {} {} {}", lengths.source, stored.hash(),
                                 lengths.new_keys.hash(), lengths.longest.hash());
  const std::vector<Dim> extremes = builder.read_once(key, [&] {
    return builder.compute(DType::I64, {2}, [&](const Coordinates& i) {
      const Coordinates batch = make_coordinates(past_rows_.shape());
      return reduce(Reduction::Max, whole_ranges(batch), past_rows_.at(batch) * (2 * i[0] - 1));
    });
  });
  longest_past_ = max(extremes[1], 0);
  unchanged_rows_ = min(max(-max(extremes[0], -stored), 0), stored);
  rows_in_use_ = min(max(longest_past_ + lengths.new_keys, lengths.longest), rows_);
}

// Where the queries are not the new keys, their positions are not known as sizes.
bool KvCache::queries_follow_past() const {
  return !window_ && first_query_.value() == past_rows_.value();
}

void KvCache::hide_before(int64_t window) {
  if (queries_follow_past())
    hidden_rows_ = min(max(unchanged_rows_ - std::min(window, kMaxExtent) + 1, 0), rows_in_use_);
}

Dim KvCache::last_visible_row(const Dim& query) const {
  return queries_follow_past() ? longest_past_ + query - hidden_rows_ : rows_;
}

// A full buffer drops all but the window at once, so that it need not move on every step.
Expr KvCache::resident(const Expr& length) const {
  const int64_t window = window_.value_or(0);
  const Dim capacity = max(lengths_.stored, window);
  const Dim dropped_at_once = capacity - window + 1;
  const Expr evictions = (max(length - capacity, 0) + (dropped_at_once - 1)) / dropped_at_once;
  return length - evictions * dropped_at_once;
}

Expr KvCache::position_of(const Dim& batch, const Dim& row) const {
  return window_ ? first_query_.at({batch}) - past_rows_.at({batch}) + row
                 : Expr(hidden_rows_ + row);
}

Expr KvCache::holds(const Dim& batch, const Expr& position) const {
  return lengths_.total.at({batch}) > position;
}

// Written as a Concat, so that the cache can grow in place.
Array KvCache::append(const Array& past, const Array& x) const {
  if (past) require_shape(past, {x.dim(0), x.dim(1), lengths_.stored, x.dim(3)}, "the past");
  if (past && past.dtype() != x.dtype())
    invalid_model("the past must have element type {}, but is {}", x.dtype(), past.type());
  const Shape shape{x.dim(0), x.dim(1), rows_ - unchanged_rows_, x.dim(3)};
  Array rest = x.builder().compute(x.dtype(), shape, [&](const Coordinates& i) {
    const Dim row = unchanged_rows_ + i[2];
    const Expr token = row - past_rows_.at({i[0]});
    Expr is_new = in_range(token, x.dim(2));
    if (lengths_.unpadded) is_new = is_new & (token < lengths_.unpadded.at({i[0]}));
    Expr fresh = load(x.value(), {i[0], i[1], token, i[3]}, is_new);
    if (!past) return fresh;
    const Expr is_past = (token < 0) & (Expr(row) < past.dim(2));
    return select(is_past, past.at({i[0], i[1], row, i[3]}, is_past), fresh);
  });
  if (!past || window_) return rest;
  return concat({slice(past, 2, 0, unchanged_rows_), rest}, 2, rows_in_use_);
}

Array KvCache::in_use(const Array& appended) const {
  const Dim count = rows_in_use_ - hidden_rows_;
  return count == rows_ ? appended : slice(appended, 2, hidden_rows_, max(count, 0));
}

// A buffer that is shorter than the window, such as an empty one, grows until it holds the window.
Array KvCache::evict(const Array& appended) const {
  if (!window_) return appended;
  const Dim rows = max(lengths_.stored, min(lengths_.longest, *window_));
  const Shape shape{appended.dim(0), appended.dim(1), rows, appended.dim(3)};
  return appended.builder().compute(appended.dtype(), shape, [&](const Coordinates& i) {
    const Expr total = lengths_.total.at({i[0]});
    const Expr count = resident(total);
    const Expr row = total - count + i[2] - position_of(i[0], 0);
    return load(appended.value(), {i[0], i[1], row, i[3]}, (count > i[2]) & in_range(row, rows_));
  });
}

}  // namespace oj
