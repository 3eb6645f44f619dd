// Loads and stores. A gather is the last resort: lanes that lie close together are shuffled, and an
// index that is mostly a straight line is followed where it is one.
#include <bit>
#include <set>

#include "core/lower/vectorization.h"
#include "jit/cpu/translator.h"
#include "jit/emit/storage.h"

namespace oj {
namespace {

/// Loads lanes that are `step` elements apart.
Val load_strided(const Pointer& first, const Val& step, int lanes, const Mask& mask) {
  emit::Function& f = step.function();
  if (mask && mask->lanes() > 1)
    return (first + f.ramp(DType::I64, lanes) * step).load(lanes, mask);
  const Pointer start{mask ? select(*mask, first.address, f.zeros()) : first.address,
                      first.element};
  const Val apart = mask ? select(*mask, step, f.index(0)) : step;
  return emit::load_lanes(first.element, lanes,
                          [&](int lane) { return (start + apart * lane).address; });
}

/// Whether `dim` is made of straight pieces along `lane`, of which some can be `length` long.
bool has_straight_pieces(const Dim& dim, const Dim& lane, int length, int depth = 0) {
  constexpr int kDeepest = 4;
  const auto is_straight = [&](const Term& term) {
    const Monomial moving =
        term.factors.filtered([&](const AtomRef& factor) { return Dim(factor).depends_on(lane); });
    if (moving.empty() || (moving.size() == 1 && moving.front()->is_leaf())) return true;
    const Atom& atom = *moving.front();
    const bool is_long_division = atom.kind == Atom::Kind::FloorDiv && !atom.b.depends_on(lane) &&
                                  atom.b.range().low >= 0 && atom.b.range().high >= length;
    return moving.size() == 1 && depth < kDeepest &&
           (is_long_division || atom.kind == Atom::Kind::Min || atom.kind == Atom::Kind::Max) &&
           has_straight_pieces(atom.a, lane, length, depth + 1) &&
           has_straight_pieces(atom.b, lane, length, depth + 1);
  };
  return std::ranges::all_of(dim.terms(), is_straight);
}

/// The distance of each lane's element from the first's, if that is the same for every vector and
/// short enough for a shuffle.
std::optional<std::vector<int>> lane_distances(const Dim& offset, const Dim& lane, int lanes,
                                               bool is_aligned) {
  const Dim first = Dim::symbol("") * (is_aligned ? lanes : 1);
  const Dim origin = substitute(offset, {{lane, first}});
  const std::optional<Dim> stride = coefficient_of(offset, lane);
  std::vector<int> distances;
  for (int i = 0; i < lanes; ++i) {
    const Dim distance = stride ? *stride * i : substitute(offset, {{lane, first + i}}) - origin;
    if (std::abs(distance.constant().value_or(kInt64Max)) > kLongestShuffledStride * (lanes - 1))
      return std::nullopt;
    distances.push_back(static_cast<int>(distance.value()));
  }
  return distances;
}

/// The elements at `picks` from `start` on, of which the largest is `span` - 1. Two loads that
/// overlap cover them, and touch nothing beyond.
Val load_picked(const Pointer& start, std::vector<int> picks, int span) {
  const int width = static_cast<int>(std::bit_floor(static_cast<unsigned>(span)));
  for (int& pick : picks) pick += pick < width ? 0 : 2 * width - span;
  return pick_lanes(start.load(width), (start + (span - width)).load(width), picks);
}

/// The same for the lanes of `mask` alone. No two picks are equal.
Val load_picked(const Pointer& start, const std::vector<int>& picks, int span, const Val& mask) {
  std::vector<int> owners(std::bit_ceil(static_cast<unsigned>(span)), mask.lanes());
  for (int lane = 0; lane < mask.lanes(); ++lane) owners[picks[lane]] = lane;
  const Val none = splat(mask.function().integer(DType::Bool, 0), mask.lanes());
  const Val block = start.load(static_cast<int>(owners.size()), pick_lanes(mask, none, owners));
  return pick_lanes(block, block, picks);
}

}  // namespace

Mask Translator::active_lanes(const Expr& mask, const Scope* lanes) {
  const Mask within = lanes == nullptr ? Mask() : lanes->mask;
  if (mask.is(1)) return within;
  return within ? *within & (*this)(mask) : (*this)(mask);
}

Pointer Translator::address(const Expr& load) {
  const Offset offset = offset_of(load);
  // Constant parts are kept apart, so that neighbouring loads share a register.
  const int64_t displacement = offset.fixed.constant_term();
  const Pointer base = buffers_.at(load->source);
  return (offset.dynamic ? base + (*this)(*offset.dynamic) : base) +
         first_lane(offset.fixed - displacement) + displacement;
}

// Lanes that read close together, in a pattern that is the same for every vector, take one load
// and a shuffle rather than a gather.
std::optional<Val> Translator::load_nearby(const Expr& expr, const Scope& scope, const Mask& mask) {
  const Offset offset = offset_of(expr);
  if (offset.dynamic && offset.dynamic->depends_on(scope.lane_variable)) return std::nullopt;
  std::optional<std::vector<int>> picks =
      lane_distances(offset.fixed, scope.lane_variable, scope.lanes, scope.is_aligned);
  if (!picks) return std::nullopt;
  const auto [lowest, highest] = std::ranges::minmax(*picks);
  const int span = highest - lowest + 1;
  for (int& pick : *picks) pick -= lowest;
  Pointer start = address(expr) + lowest;
  if (mask && (mask->lanes() > 1 || span * byte_size(start.element) > emit::Function::kZeroBytes)) {
    if (std::set(picks->begin(), picks->end()).size() < picks->size()) return std::nullopt;
    return load_picked(start, *picks, span, splat(*mask, scope.lanes));
  }
  if (mask) start.address = select(*mask, start.address, function_.zeros());
  return span == 1 ? splat(start.load(), scope.lanes) : load_picked(start, *picks, span);
}

/// How much `dim` grows from lane to lane. Clears `is_straight` if that changes within this vector.
Val Translator::slope(const Dim& dim, const Scope& scope, Val& is_straight) {
  const auto moves = [&](const AtomRef& factor) {
    return Dim(factor).depends_on(scope.lane_variable);
  };
  const auto slope_of = [&](const AtomRef& atom) {
    if (atom->is_leaf()) return function_.index(1);
    const Val of_a = slope(atom->a, scope, is_straight);
    if (atom->kind == Atom::Kind::FloorDiv) {
      const Val last_rest = first_lane(atom->a - Dim(atom) * atom->b) + of_a * (scope.lanes - 1);
      is_straight = is_straight & (last_rest >= 0) & (last_rest < first_lane(atom->b));
      return function_.index(0);
    }
    const Val of_b = slope(atom->b, scope, is_straight);
    const Val first_gap = first_lane(atom->a - atom->b);
    const Val last_gap = first_gap + (of_a - of_b) * (scope.lanes - 1);
    const Val is_a_below = max(first_gap, last_gap) <= 0;
    is_straight = is_straight & (is_a_below | (min(first_gap, last_gap) >= 0));
    return select(atom->kind == Atom::Kind::Min ? is_a_below : ~is_a_below, of_a, of_b);
  };
  Val sum = function_.index(0);
  for (const Term& term : dim.terms()) {
    const Monomial moving = term.factors.filtered(moves);
    if (moving.empty()) continue;
    const Term scale{term.coefficient, term.factors.filtered(std::not_fn(moves))};
    sum = slope_of(moving.front()) * first_lane(Dim::sum({scale})) + sum;
  }
  return sum;
}

// The index of a padding mode, a roll or a reshape is straight in nearly every vector.
Val Translator::gather(const Expr& expr, const Scope& scope, const Mask& mask) {
  const Pointer buffer = buffers_.at(expr->source);
  const auto by_lanes = [&] { return (buffer + (*this)(expr[0])).load(scope.lanes, mask); };
  const Offset offset = offset_of(expr);
  if ((offset.dynamic && offset.dynamic->depends_on(scope.lane_variable)) ||
      !has_straight_pieces(offset.fixed, scope.lane_variable, scope.lanes))
    return by_lanes();
  Val is_straight = function_.integer(DType::Bool, 1);
  const Val step = slope(offset.fixed, scope, is_straight);
  const Pointer first = address(expr);
  const emit::Variable result(splat(function_.integer(first.loaded_type(), 0), scope.lanes));
  const auto along_line = [&] {
    function_.branch(
        equal(step, 1), [&] { result.set(first.load(scope.lanes, mask)); },
        [&] { result.set(load_strided(first, step, scope.lanes, mask)); });
  };
  function_.branch(is_straight, along_line,
                   [&] { enter({.is_barrier = true}, [&] { result.set(by_lanes()); }); });
  return result.get();
}

Val Translator::load(const Expr& expr) {
  const DType stored = expr->source.dtype();
  const Scope* scope = lanes_of(expr->variables);
  const Mask mask = active_lanes(mask_of(expr), scope);
  if (scope == nullptr) return from_storage(address(expr).load(1, mask), stored);

  const int lanes = scope->lanes;
  const std::optional<Dim> stride = offset_of(expr).stride(scope->lane_variable);
  if (stride != 0 && stride != 1) {
    if (const std::optional<Val> nearby = load_nearby(expr, *scope, mask))
      return from_storage(*nearby, stored);
  }
  if (!stride) return from_storage(gather(expr, *scope, mask), stored);
  const Pointer first = address(expr);
  const auto load_at_stride = [&](const Dim& step) {
    if (step == 1) return first.load(lanes, mask);
    if (step != 0) return load_strided(first, (*this)(step), lanes, mask);
    if (!mask) return splat(first.load(), lanes);
    const Val only = first.load(1, any_lane(*mask));
    return splat(select(*mask, only, operand(0, only)), lanes);
  };
  if (stride->is_constant()) return from_storage(load_at_stride(*stride), stored);

  // A stride that only the run knows is mostly that of a broadcast: one or zero.
  const Val step = (*this)(*stride);
  const emit::Variable result(splat(function_.integer(first.loaded_type(), 0), lanes));
  function_.branch(
      equal(step, 1), [&] { result.set(load_at_stride(1)); },
      [&] {
        result.set(
            load_at_stride(stride->range().high <= 1 && stride->range().low >= 0 ? 0 : *stride));
      });
  return from_storage(result.get(), stored);
}

void Translator::store(const std::vector<Store>& stores) {
  for (const Store& store : stores) {
    const Val value = to_storage((*this)(store.value), store.target.dtype());
    const Dim offset = store.offset();
    const Scope* scope = lanes_of(offset.variables());
    const Mask mask = active_lanes(store.mask, scope);
    const Pointer buffer = buffers_.at(store.target);
    if (scope != nullptr && coefficient_of(offset, scope->lane_variable) != 1) {
      (buffer + (*this)(offset)).store(value, mask);
      continue;
    }
    const Pointer first =
        buffer + first_lane(offset - offset.constant_term()) + offset.constant_term();
    first.store(splat(value, scope == nullptr ? 1 : scope->lanes), mask);
  }
}

}  // namespace oj
