#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/util.h"
#include "core/ir/expr.h"
#include "core/target/target.h"

namespace llvm {
class Value;
}

namespace oj::emit {

class Function;
class Module;

/// An arithmetic type, an address, or a vector of either. A vector may be wider than the machine's,
/// which unrolls what is done with it.
struct Type {
  DType scalar = DType::Undefined;  ///< Undefined stands for an address.
  int lanes = 1;
};

inline constexpr Type kAddress{};
inline constexpr Type kIndex{DType::I64};

/// A value in generated code. Operators emit instructions; a scalar operand is repeated to match a
/// vector, and a plain number takes the type of the other operand.
class Val {
 public:
  Val(Function& function, llvm::Value* value, Type type)
      : function_(&function), value_(value), type_(type) {}

  Function& function() const { return *function_; }
  llvm::Value* raw() const { return value_; }
  Type type() const { return type_; }
  DType dtype() const { return type_.scalar; }
  int lanes() const { return type_.lanes; }

  /// The number, if this is an integer constant.
  std::optional<int64_t> constant() const;
  bool is_constant() const;

 private:
  Function* function_;
  llvm::Value* value_;
  Type type_;
};

/// Which lanes take part in a memory access; all of them if absent.
using Mask = std::optional<Val>;

/// The address of elements of one type. Bools are bytes in memory, and 16-bit floats are their
/// bits.
struct Pointer {
  Val address;
  DType element;

  /// With a vector of offsets this is a vector of addresses, which gathers or scatters.
  Pointer operator+(const Val& offset) const;
  Pointer operator+(int64_t offset) const;

  /// The type of what `load` gives.
  DType loaded_type() const;

  /// Lanes that are masked off read as zero. Nothing needs to be aligned.
  Val load(int lanes = 1, const Mask& mask = {}) const;
  void store(const Val& value, const Mask& mask = {}) const;

  /// Asks for the cache line to be brought into the L2 cache, or into the first.
  void prefetch(bool into_first_level = false) const;
};

/// What a gather gives, by a load for each lane.
Val load_lanes(DType element, int lanes, FunctionRef<Val(int)> address_of);

/// A mutable local, which ends up in a register.
class Variable {
 public:
  explicit Variable(const Val& initial);

  Val get() const;
  void set(const Val& value) const;

 private:
  Val slot_;
  Type type_;
};

/// A function being generated. Loops and branches take lambdas, so that the code that emits a
/// kernel has the shape of the kernel.
class Function {
 public:
  /// Every function returns an int64. One that is not exported is private to its module.
  Function(Module& module, const std::string& name, const std::vector<Type>& parameters,
           bool is_exported);
  ~Function();

  Module& module() const { return module_; }
  const Target& target() const;

  /// Says that its loops are so short that their address arithmetic counts. Only such functions get
  /// loop strength reduction, which can take as long as the rest of code generation.
  void mark_tight_loops();

  Val parameter(size_t index);
  void finish(const Val& result);

  Val integer(DType dtype, int64_t number);
  Val real(DType dtype, double number);
  Val index(int64_t number) { return integer(DType::I64, number); }

  /// 0, `step`, 2 * `step` and so on.
  Val ramp(DType dtype, int lanes, int64_t step = 1);

  /// Memory on the stack.
  Pointer local_array(DType element, int count);

  /// kZeroBytes bytes that are all zero.
  Val zeros();
  static constexpr int kZeroBytes = 1024;

  /// The address of a function that this module has generated, or that another has claimed.
  Val address_of(const std::string& name);
  Val call(const Val& address, const std::vector<Val>& arguments);

  /// Calls a function of the C math library on scalars of one type.
  Val call_library(const std::string& name, const std::vector<Val>& arguments);

  /// Runs `body` for `begin`, `begin + step` and so on, while that is below `end`.
  void loop(const Val& begin, const Val& end, int64_t step, FunctionRef<void(const Val&)> body);

  /// Runs `body` once, and again for as long as it returns true.
  void repeat(FunctionRef<Val()> body);
  void branch(const Val& condition, FunctionRef<void()> if_true, FunctionRef<void()> if_false);
  void when(const Val& condition, FunctionRef<void()> body) {
    branch(condition, body, [] {});
  }

  /// `when`, for a condition that is hardly ever true: the code around it keeps its registers.
  void rarely(const Val& condition, FunctionRef<void()> body);

  /// Returns zero from the function at once if its run has been cancelled.
  void poll_cancellation();

  /// A body that just runs, for the sake of being able to hoist out of it.
  void block(FunctionRef<void()> body);

  /// How many loops, branches and blocks are open.
  size_t depth() const;

  /// Emits `body` just before the construct that was opened at `depth`.
  void hoisted(size_t depth, FunctionRef<void()> body);

  /// LLVM's side of things, for the files of this layer.
  struct State;
  State& state() const { return *state_; }

 private:
  Module& module_;
  std::vector<Type> parameters_;
  std::unique_ptr<State> state_;
};

}  // namespace oj::emit
