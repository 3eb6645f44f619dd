#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/runtime/place.h"
#include "core/runtime/routine.h"
#include "core/runtime/signature.h"

// A Program is plain data, with indices where a compiler would have pointers.

namespace oj {

/// Indices into Program::formulas, Program::slots and Program::blocks.
using Register = uint32_t;
using SlotId = uint32_t;
using BlockId = uint32_t;

inline constexpr SlotId kNoSlot = UINT32_MAX;

/// How one register of a run gets its integer.
struct Formula {
  enum class Kind : uint8_t { Constant, Symbol, Add, Mul, FloorDiv, Min, Max, Broadcast };

  Kind kind = Kind::Constant;
  Register a = 0;
  Register b = 0;
  int64_t constant = 0;
  std::string name;  ///< Of a symbol.
};

/// Where one value lives.
struct Slot {
  enum class Home : uint8_t {
    Weights,  ///< At `offset` in the artifact's weights.
    Arena,    ///< In its block's workspace, for part of one segment.
    Heap,     ///< In memory of its own, so that it can outlive its segment or the run.
    Given,    ///< Wherever the caller, a routine or another block put it.
    Alias,    ///< The elements of slot `base` under another shape.
  };

  Home home = Home::Given;
  bool is_tensor = true;  ///< Otherwise it is Given, and has no type or shape to check.
  DType dtype = DType::Undefined;
  std::vector<Register> shape;
  Register bytes = 0;
  int64_t offset = 0;
  SlotId base = kNoSlot;
  std::vector<uint32_t> symbol_axes;  ///< Of a Given slot: the axes whose sizes set their symbols.
  int32_t output = -1;                ///< Of a Heap slot: which output of the model it is.
  bool on_accelerator = false;  ///< Then it is Weights, Heap or an Alias, and only kernels read it.
};

/// What a kernel means by one fault's number.
struct Fault {
  std::string message;
  std::vector<Register> bounds;  ///< Of a fault that shows an index: the lowest and highest valid.
};

struct KernelStep {
  uint32_t kernel = 0;  ///< Among those of its place.
  std::vector<Register> parameters;
  Register tasks = 0;
  Register scratch_bytes = 0;
  Register flops = 0;
  std::vector<Fault> faults;
  Place place = Place::Cpu;

  // Of a kernel that runs in lockstep, which has `parts`.
  Register steps = 0;
  std::vector<Register> parts;
  Register shared_bytes = 0;
};

/// Copies its input to or from the accelerator.
struct CopyStep {
  bool is_upload = false;
};

struct RoutineStep {
  uint32_t routine = 0;
};

struct ReadStep {
  std::vector<Register> symbols;
};

struct DemandStep {
  std::string site;
  Tensor assumed;
};

struct IfStep {
  BlockId then_block = 0;
  BlockId else_block = 0;
};

struct LoopStep {
  BlockId body = 0;
};

struct Step {
  std::variant<KernelStep, RoutineStep, ReadStep, DemandStep, IfStep, LoopStep, CopyStep> action;
  std::vector<SlotId> inputs;   ///< For a kernel, all its buffers.
  std::vector<SlotId> outputs;  ///< For a kernel, those that it writes.
  std::vector<SlotId> born;     ///< Arena and Heap slots that get their memory before it.
  std::vector<SlotId> dying;    ///< Slots that nothing reads after it.
  std::vector<std::string> origins;
};

struct SizeCheck {
  Register condition = 0;
  std::string message;
  std::vector<Register> shown;
  std::vector<std::string> origins;
  bool is_assumption = false;  ///< Then a run that fails it needs a variant.
};

/// Steps whose sizes are all known before the first of them runs.
struct Segment {
  std::vector<Register> symbols;   ///< Those that its sizes depend on.
  std::vector<Register> formulas;  ///< What to evaluate on entry, in order.
  std::vector<SizeCheck> checks;
  std::vector<Step> steps;
};

/// A graph: the model's own, a branch, or the body of a loop.
struct Block {
  std::vector<SlotId> parameters;
  std::vector<Segment> segments;
  std::vector<SlotId> results;
  std::vector<bool> last_use_of_result;  ///< Whether each can be moved out of its slot.
  std::vector<SlotId> dying;             ///< Its own slots that last until it ends.
};

struct RoutineCall {
  std::string name;
  Attributes attributes;
};

struct Program {
  Signature signature;
  std::vector<Formula> formulas;
  std::vector<Slot> slots;
  std::vector<Block> blocks;         ///< The model's own is the first.
  std::vector<std::string> kernels;  ///< The symbols of those that are compiled for the CPU.
  std::vector<RoutineCall> routines;
  std::vector<std::string> strings;         ///< The string table that its constants refer to.
  std::vector<std::string> nameless_nodes;  ///< The origins that go by an output's name, sorted.
  bool has_demands = false;
  bool has_assumptions = false;
  std::vector<std::string> interpreted_kernels;
  std::vector<std::string> accelerator_kernels;
  std::vector<PlacedOperator> placement;  ///< In the order of the graph.

  /// The kernel's symbol, after its place unless that is the CPU: "opencl:oj3_conv".
  std::string name_of(const KernelStep& call) const {
    const std::string& symbol = kernels_on(*this, call.place)[call.kernel];
    return call.place == Place::Cpu ? symbol : format("{}:{}", call.place, symbol);
  }
};

/// The operator and the name in an origin, which reads "Conv 'stem'".
inline std::string_view origin_type(std::string_view origin) {
  return origin.substr(0, origin.find(" '"));
}
inline std::string_view origin_name(std::string_view origin) {
  const size_t start = origin_type(origin).size() + 2;
  return start < origin.size() ? origin.substr(start, origin.size() - start - 1) : "";
}

/// What follows the message of an index that is out of range: the index, and then its bounds.
inline constexpr const char* kIndexBounds = ": {} is not in [{}, {}]";

/// A check's message with one of `values` at each "{}", for as long as they last.
template <class T>
std::string fill_in(std::string message, const std::vector<T>& values) {
  size_t place = 0;
  for (const T& value : values) {
    place = message.find("{}", place);
    if (place == std::string::npos) break;
    const std::string text = format("{}", value);
    message.replace(place, 2, text);
    place += text.size();
  }
  return message;
}

std::string to_string(const Program& program);

}  // namespace oj
