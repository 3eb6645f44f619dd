// Scopes, loops, and the arithmetic of Dims.
#include "jit/cpu/translator.h"

namespace oj {
namespace {

// From tens of microseconds in a matrix product to tens of milliseconds in the C library.
constexpr int64_t kElementsBetweenPolls = 1 << 19;

/// In a vectorised loop a Dim has two values: the vector, and its first lane.
uint64_t key_of(const Dim& dim, bool in_lanes) {
  return in_lanes ? mix(dim.hash(), 1) : dim.hash();
}

}  // namespace

Translator::Translator(emit::Function& function, bool may_take_long)
    : function_(function), fault_(function.index(0)) {
  if (may_take_long) until_poll_.emplace(function.index(kElementsBetweenPolls));
  outermost_.depth = function.depth();
  scopes_.push_back(&outermost_);
}

void Translator::spend(const Dim& elements) {
  if (!until_poll_) return;
  const Val left = until_poll_->get() - (*this)(elements);
  until_poll_->set(left);
  function_.rarely(left < 0, [&] {
    function_.poll_cancellation();
    until_poll_->set(function_.index(kElementsBetweenPolls));
  });
}

void Translator::enter(Scope scope, Body body) {
  scope.depth = function_.depth();
  scopes_.push_back(&scope);
  body();
  scopes_.pop_back();
}

void Translator::guarded(const Val& condition, Body body) {
  function_.when(condition, [&] { enter({.is_barrier = true}, body); });
}

size_t Translator::level_of(const VariableSet& variables) const {
  size_t level = scopes_.size() - 1;
  const auto is_used = [&](uint64_t variable) { return contains(variables, variable); };
  while (level > 0 && !scopes_[level]->is_barrier &&
         std::ranges::none_of(scopes_[level]->variables, is_used))
    --level;
  return level;
}

const Translator::Scope* Translator::lanes_of(const VariableSet& variables) const {
  for (const Scope* scope : scopes_) {
    if (scope->lanes > 1 && contains(variables, scope->variables.front())) return scope;
  }
  return nullptr;
}

Val Translator::remembered(uint64_t key, const VariableSet& variables, FunctionRef<Val()> make) {
  for (const Scope* scope : scopes_) {
    if (const auto known = scope->values.find(key); known != scope->values.end())
      return known->second;
  }
  const size_t level = level_of(variables);
  Scope& home = *scopes_[level];
  const std::vector<Scope*> hidden = subrange(scopes_, level + 1);
  scopes_.resize(level + 1);
  function_.hoisted(home.depth, [&] {
    const Val value = make();
    home.values.insert_or_assign(key, value);
  });
  append(scopes_, hidden);
  return home.values.at(key);
}

void Translator::provide(const Expr& expr, const Val& value) {
  scopes_.back()->values.insert_or_assign(expr->hash, value);
}

void Translator::bind(const Dim& variable, const Val& value, Body body) {
  function_.block([&] {
    enter({.variables = variable.variables(), .values = {{variable.hash(), value}}}, body);
  });
}

void Translator::bind_all(const std::vector<Dim>& variables, const Val& position, Body body) {
  if (variables.empty()) return body();
  const std::vector<Dim> inner = subrange(variables, 1);
  if (inner.empty()) return bind(variables.front(), position, body);
  const Val stride = (*this)(product(extents_of(inner)));
  const Val outermost = divide_indices(position, stride);
  const Val rest = position - outermost * stride;
  bind(variables.front(), outermost, [&] { bind_all(inner, rest, body); });
}

void Translator::bind_lanes(const Dim& variable, const Val& first, int lanes,
                            const std::optional<Val>& end, Body body) {
  Mask mask;
  if (end) mask = function_.ramp(DType::I32, lanes) < cast(min(*end - first, lanes), DType::I32);
  function_.block([&] {
    enter({.variables = variable.variables(),
           .lane_variable = variable,
           .lanes = lanes,
           .mask = mask,
           .values = {{variable.hash(), first}}},
          body);
  });
}

void Translator::loop(const Dim& variable, const Dim& begin, const Dim& end, Body body) {
  const Val first = (*this)(begin);
  function_.loop(first, (*this)(end), 1, [&](const Val& i) { bind(variable, i, body); });
}

void Translator::loops(const std::vector<Dim>& variables, Body body) {
  if (variables.empty()) return body();
  loop(variables.front(), [&] { loops(subrange(variables, 1), body); });
}

void Translator::loop_tasks(const std::vector<Dim>& variables, const Val& begin, const Val& end,
                            Body body) {
  const auto each = [&](const Val& task) {
    bind_all(subrange(variables, std::max<size_t>(variables.size(), 1) - 1), task, body);
  };
  if (variables.size() <= 1) return function_.loop(begin, end, 1, each);
  const Val length = (*this)(max(variables.back().extent(), 1));
  const Val rows_end = divide_indices(end + length - 1, length);
  function_.loop(divide_indices(begin, length), rows_end, 1, [&](const Val& row) {
    bind_all(subrange(variables, 0, variables.size() - 1), row, [&] {
      function_.loop(max(begin - row * length, 0), min(end - row * length, length), 1, each);
    });
  });
}

void Translator::vector_loop(const Dim& variable, const Dim& begin, const Dim& end, int lanes,
                             Body body) {
  if (lanes == 1) return loop(variable, begin, end, body);
  const Dim length = max(end - begin, 0);
  const Dim whole = is_multiple(length, lanes) ? length : floor_div(length, lanes) * lanes;
  const Val first = (*this)(begin);
  const Val middle = (*this)(begin + whole);
  const Val last = (*this)(end);
  const auto step = [&](const Val& i, int count, const std::optional<Val>& limit) {
    bind_lanes(variable, i, count, limit, [&] {
      scopes_.back()->is_aligned = is_multiple(begin, count);
      body();
    });
  };
  if (whole != 0) {
    function_.loop(first, middle, lanes, [&](const Val& i) { step(i, lanes, std::nullopt); });
  }
  if (whole == length) return;
  const int fewer = std::min(lanes, target().lanes(DType::F32));
  const auto mask_end = is_multiple(length, fewer) ? std::nullopt : std::optional(last);
  function_.loop(middle, last, fewer, [&](const Val& i) { step(i, fewer, mask_end); });
}

Val Translator::operator()(const Dim& dim) {
  return polynomial(dim, lanes_of(dim.variables()) != nullptr);
}

Val Translator::first_lane(const Dim& dim) { return polynomial(dim, false); }

// The terms of the innermost scope are added to the rest, which is hoisted as a whole.
Val Translator::polynomial(const Dim& dim, bool in_lanes) {
  if (dim.is_constant()) return function_.index(dim.value());
  const Scope* lanes = in_lanes ? lanes_of(dim.variables()) : nullptr;
  return remembered(key_of(dim, lanes != nullptr), dim.variables(), [&] {
    if (lanes != nullptr) {
      if (const std::optional<Dim> stride = coefficient_of(dim, lanes->lane_variable)) {
        return function_.ramp(DType::I64, lanes->lanes) * first_lane(*stride) + first_lane(dim);
      }
    }
    if (dim.constant_term() != 0)
      return polynomial(dim - dim.constant_term(), in_lanes) + dim.constant_term();
    std::vector<Term> outer;
    std::optional<Val> sum;
    for (const Term& term : dim.terms()) {
      const auto is_inner = [&](const AtomRef& factor) {
        return level_of(factor->variables) == scopes_.size() - 1;
      };
      if (std::ranges::none_of(term.factors, is_inner)) {
        outer.push_back(term);
        continue;
      }
      const Term scale{term.coefficient, term.factors.filtered(std::not_fn(is_inner))};
      Val product = polynomial(Dim::sum({scale}), in_lanes);
      for (const AtomRef& factor : term.factors) {
        if (is_inner(factor)) product = atom(factor, in_lanes) * product;
      }
      sum = sum ? *sum + product : product;
    }
    return sum.value() + polynomial(Dim::sum(std::move(outer)), in_lanes);
  });
}

Val Translator::atom(const AtomRef& atom, bool in_lanes) {
  const Dim whole(atom);
  const Scope* lanes = in_lanes ? lanes_of(atom->variables) : nullptr;
  if (atom->is_leaf() && lanes != nullptr) return polynomial(whole, true);
  return remembered(key_of(whole, lanes != nullptr), atom->variables, [&] {
    if (atom->is_leaf()) internal_error("{} is used outside its loop", whole);
    const Val a = polynomial(atom->a, in_lanes);
    if (atom->kind == Atom::Kind::FloorDiv && atom->b.range().low >= 0) {
      const Val divisor = polynomial(max(atom->b, 1), in_lanes);
      if (prove_less_equal(0, atom->a)) return divide_indices(a, divisor);
      // For negative a, the floor of a / b is ~(~a / b).
      const Val sign = a >> 63;
      return divide_indices(a ^ sign, divisor) ^ sign;
    }
    const Val b = polynomial(atom->b, in_lanes);
    switch (atom->kind) {
      case Atom::Kind::Min: return min(a, b);
      case Atom::Kind::Max: return max(a, b);
      case Atom::Kind::Broadcast: return select(equal(a, 1), b, a);
      default: return a / b - cast(~equal(binary(Op::Rem, a, b), 0) & ((a ^ b) < 0), DType::I64);
    }
  });
}

}  // namespace oj
