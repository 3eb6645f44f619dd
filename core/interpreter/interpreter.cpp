#include "core/interpreter/interpreter.h"

#include <array>

#include "core/base/cancellation.h"
#include "core/interpreter/lanes.h"

namespace oj {
namespace {

// Enough elements at a time to hide the cost of interpreting, and few enough to stay in cache.
constexpr int64_t kLanes = 128;

// What an instruction costs, apart from about a nanosecond for each lane.
constexpr int64_t kInstructionNanoseconds = 20;

/// The values of symbols and loop variables.
class Bindings {
 public:
  void set(const Dim& leaf, int64_t value) {
    if (leaf.is_constant()) return;
    const uint64_t id = leaf.atom()->id;
    const auto known = std::ranges::find(values_, id, &Binding::first);
    (known == values_.end() ? values_.emplace_back(id, 0) : *known).second = value;
  }

  /// Sets `variables` to their values at row-major position `position`.
  void set_all(const std::vector<Dim>& variables, int64_t position) {
    for (size_t i = variables.size(); i-- > 0;) {
      const int64_t extent = (*this)(variables[i].extent());
      set(variables[i], position % extent);
      position /= extent;
    }
  }

  int64_t operator()(const Dim& dim) const {
    return evaluate(dim, [&](const Atom& leaf) {
      const auto known = std::ranges::find(values_, leaf.id, &Binding::first);
      if (known == values_.end()) internal_error("a size is used before it is known");
      return known->second;
    });
  }

 private:
  using Binding = std::pair<uint64_t, int64_t>;
  std::vector<Binding> values_;
};

/// Runs one script.
class Machine {
 public:
  Machine(const Script& script, const std::vector<void*>& buffers, Bindings& bindings)
      : script_(script),
        buffers_(buffers),
        bindings_(bindings),
        registers_(new Lane[script.instructions.size() * kLanes]) {}

  int64_t fault() const { return fault_; }

  void run_rows(int64_t begin, int64_t end) {
    const int64_t length = script_.lane_axis == 0 ? 1 : bindings_(script_.lane_axis.extent());
    for (int64_t row = begin; row < end && length > 0; ++row) {
      bindings_.set_all(script_.outer_axes, row);
      execute(script_.each_row);
      for (first_lane_ = 0; first_lane_ < length; first_lane_ += kLanes) {
        lanes_ = std::min(kLanes, length - first_lane_);
        bindings_.set(script_.lane_axis, first_lane_);
        execute(script_.each_run);
        for (const Script::Write& write : script_.writes) store(write);
      }
    }
  }

 private:
  Lane* register_of(size_t number) const { return &registers_[number * kLanes]; }
  Lanes operand(size_t number) const {
    return {register_of(number), script_.instructions[number].varies ? 1 : 0};
  }

  void store(const Script::Write& write) const {
    static constexpr Lane kZero{.integer = 0};
    const Positions positions{
        bindings_(write.position), bindings_(write.stride), {&kZero, 0}, operand(write.mask)};
    store_lanes(static_cast<std::byte*>(buffers_[write.buffer]), write.dtype, positions,
                operand(write.value), lanes_);
  }

  void execute(const std::vector<size_t>& numbers) {
    pacer_.spend((std::ssize(numbers) + 1) * (lanes_ + kInstructionNanoseconds));
    for (const size_t number : numbers) {
      const Instruction& instruction = script_.instructions[number];
      execute(instruction, register_of(number), instruction.varies ? lanes_ : 1);
    }
  }

  void execute(const Instruction& instruction, Lane* result, int64_t count) {
    const Expr& expr = instruction.expr;
    std::array<Lanes, 3> operands{};
    for (size_t i = 0; i < instruction.operands.size(); ++i)
      operands[i] = operand(instruction.operands[i]);
    switch (expr.op()) {
      case Op::Constant: *result = constant(expr); return;
      case Op::Index: return index(instruction, result, count);
      case Op::Load: return load(instruction, operands[0], operands[1], result, count);
      case Op::Reduce:
        std::fill_n(result, count, constant(identity(expr->reduction, expr.dtype())));
        reduce(instruction, 0, result, count);
        if (expr.dtype() == DType::F32) round_to_f32(result, count);
        return;
      case Op::Follow: result->integer = follow(instruction, operands[1][0].integer); return;
      case Op::Require:
        for (int64_t i = 0; i < count; ++i) {
          if (operands[0][i].integer == 0) {
            const int64_t index = expr->operands.size() > 2 ? operands[2][i].integer : 0;
            fault_ = std::clamp(index, -kLargestShownIndex, kLargestShownIndex) << kFaultBits |
                     expr->integer;
          }
          result[i] = operands[1][i];
        }
        return;
      default: return apply_operation(expr, operands.data(), result, count);
    }
  }

  static Lane constant(const Expr& expr) {
    return is_float(expr.dtype()) ? Lane{.real = expr->real} : Lane{.integer = expr->integer};
  }

  void index(const Instruction& instruction, Lane* result, int64_t count) {
    if (instruction.stride) {
      const int64_t first = bindings_(instruction.index);
      const int64_t stride = bindings_(*instruction.stride);
      for (int64_t i = 0; i < count; ++i) result[i].integer = first + i * stride;
      return;
    }
    // Backwards, which leaves the lane axis as it was.
    for (int64_t i = count - 1; i >= 0; --i) {
      bindings_.set(script_.lane_axis, first_lane_ + i);
      result[i].integer = bindings_(instruction.index);
    }
  }

  void load(const Instruction& instruction, Lanes mask, Lanes dynamic, Lane* result,
            int64_t count) {
    Positions positions{0, 0, {result, 1}, mask};
    if (instruction.stride) {
      positions = {bindings_(instruction.index), bindings_(*instruction.stride), dynamic, mask};
    } else {
      index(instruction, result, count);
      apply_binary(Op::Add, DType::I64, {result, 1}, dynamic, result, count);
    }
    load_lanes(static_cast<const std::byte*>(buffers_[instruction.buffer]),
               instruction.expr->source.dtype(), positions, result, count);
  }

  /// Floats accumulate in double precision, so that long sums make a fair reference.
  void reduce(const Instruction& instruction, size_t depth, Lane* total, int64_t count) {
    const Expr& expr = instruction.expr;
    if (depth == expr->ranges.size()) {
      execute(instruction.body);
      return apply_binary(combiner(expr->reduction), expr.dtype(), {total, 1},
                          operand(instruction.operands[0]), total, count);
    }
    const Range& range = expr->ranges[depth];
    for (int64_t i = bindings_(range.begin), end = bindings_(range.end); i < end; ++i) {
      bindings_.set(range.variable, i);
      reduce(instruction, depth + 1, total, count);
    }
  }

  int64_t follow(const Instruction& instruction, int64_t cursor) {
    for (;;) {
      bindings_.set(instruction.expr->ranges.front().variable, cursor);
      execute(instruction.body);
      const int64_t next = register_of(instruction.operands[0])->integer;
      if (next == cursor) return cursor;
      cursor = next;
    }
  }

  const Script& script_;
  const std::vector<void*>& buffers_;
  Bindings& bindings_;
  std::unique_ptr<Lane[]> registers_;
  int64_t first_lane_ = 0;
  int64_t lanes_ = 1;
  int64_t fault_ = 0;
  Pacer pacer_;
};

Dim row_count(const Script& script) { return product(extents_of(script.outer_axes)); }

class Interpreter : public HostExecutable {
 public:
  explicit Interpreter(std::span<const Kernel> kernels)
      : kernels_(kernels.begin(), kernels.end()) {}

  int64_t run(size_t kernel, void* const* buffers, const int64_t* parameters, void* scratch,
              int64_t begin, int64_t end) const override {
    return kernels_[kernel].run(buffers, parameters, scratch, begin, end);
  }

 private:
  std::vector<InterpretedKernel> kernels_;
};

}  // namespace

InterpretedKernel::InterpretedKernel(Kernel kernel) : kernel_(std::move(kernel)) {
  const std::vector<Value> buffers = concatenated(kernel_.buffers, kernel_.body.locals);
  for (const Compute& stage : kernel_.body.stages) scripts_.push_back(write_script(stage, buffers));
}

Launch InterpretedKernel::launch() const {
  return {.tasks = kernel_.body.is_plain() ? row_count(scripts_.front())
                                           : product(extents_of(kernel_.body.tasks)),
          .scratch_bytes = kernel_.local_offset(kernel_.local_sizes.size()),
          .plan = "interpreted loops"};
}

int64_t InterpretedKernel::run(void* const* arguments, const int64_t* parameters, void* scratch,
                               int64_t begin, int64_t end) const {
  Bindings bindings;
  for (size_t i = 0; i < kernel_.parameters.size(); ++i) {
    bindings.set(kernel_.parameters[i], parameters[i]);
  }
  std::vector<void*> buffers(arguments, arguments + kernel_.buffers.size());
  for (size_t i = 0; i < kernel_.local_sizes.size(); ++i) {
    buffers.push_back(static_cast<std::byte*>(scratch) + bindings(kernel_.local_offset(i)));
  }
  std::vector<Machine> machines;
  machines.reserve(scripts_.size());
  for (const Script& script : scripts_) machines.emplace_back(script, buffers, bindings);

  const Strip& body = kernel_.body;
  if (body.is_plain()) machines.front().run_rows(begin, end);
  for (int64_t task = begin; task < end && !body.is_plain(); ++task) {
    bindings.set_all(body.tasks, task);
    for (int64_t step = 0, steps = body.step ? bindings(body.step->extent()) : 1; step < steps;
         ++step) {
      bindings.set(body.step.value_or(0), step);
      for (size_t i = 0; i < machines.size(); ++i)
        machines[i].run_rows(0, bindings(row_count(scripts_[i])));
    }
  }
  const auto faulty = std::ranges::find_if(machines, &Machine::fault);
  return faulty == machines.end() ? 0 : faulty->fault();
}

std::shared_ptr<const HostExecutable> interpret(std::span<const Kernel> kernels) {
  return std::make_shared<Interpreter>(kernels);
}

}  // namespace oj
