#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/runtime/routine.h"
#include "core/runtime/signature.h"
#include "core/runtime/source_node.h"

// A Program is plain data, with indices where a compiler would have pointers.

namespace oj {

/// Indices into Program::formulas, Program::slots, Program::blocks and Program::backends.
using Register = uint32_t;
using SlotId = uint32_t;
using BlockId = uint32_t;
using BackendId = uint8_t;

inline constexpr SlotId kNoSlot = UINT32_MAX;

/// A memory goes by the first back end that works in it, and the first of all works in the host's.
inline constexpr BackendId kHostMemory = 0;

/// How one register of a run gets its integer.
struct Formula {
  enum class Kind : uint8_t { Constant, Symbol, Add, Mul, FloorDiv, Min, Max, Broadcast };

  Kind kind = Kind::Constant;
  Register a = 0;
  Register b = 0;
  int64_t constant = 0;
  std::string name;  ///< Of a symbol.
};

/// Of a slot whose memory may be longer along one axis than its value, as a KV cache's is.
struct Growth {
  uint32_t axis = 0;
  Register capacity = 0;  ///< A symbol: the rows that its memory has along that axis.

  // A Growing slot starts with the first `kept` rows of the slot `past`.
  SlotId past = kNoSlot;
  Register kept = 0;
  Register needed = 0;         ///< The rows after these are filler, which is not stored in place.
  Register end = 0;            ///< Where its kernel stops storing. A symbol, unless it is `needed`.
  bool may_overwrite = false;  ///< Whether nothing reads the past's other rows afterwards.
};

/// Where one value lives.
struct Slot {
  enum class Home : uint8_t {
    Weights,  ///< In the artifact's weight number `weight`.
    Arena,    ///< In its block's workspace, for part of one segment.
    Heap,     ///< In memory of its own, so that it can outlive its segment or the run.
    Growing,  ///< In the memory of its past if that has room, and otherwise in memory of its own.
    Given,    ///< Wherever the caller, a routine or another block put it.
    Alias,    ///< The elements of slot `base` under another shape.
  };

  Home home = Home::Given;
  BackendId memory = kHostMemory;
  bool is_tensor = true;  ///< Otherwise it is Given, and has no type or shape to check.
  DType dtype = DType::Undefined;
  std::vector<Register> shape;
  Register bytes = 0;
  uint32_t weight = 0;
  SlotId base = kNoSlot;
  std::vector<uint32_t> symbol_axes;  ///< Of a Given slot: the axes whose sizes set their symbols.
  bool is_passed_on = false;  ///< Of a Given slot: it only becomes a result, so any tensor will do.
  bool only_crosses =
      false;            ///< Of an input or an output: the host only copies it to or from a device.
  int32_t output = -1;  ///< Of a Heap or Growing slot: which output of the model it is.
  std::optional<Growth> growth;
};

/// What a kernel means by one fault's number.
struct Fault {
  std::string message;
  std::vector<Register> bounds;  ///< Of a fault that shows an index: the lowest and highest valid.
};

/// One way to compute a step: a kernel, and what it is called with.
struct KernelLaunch {
  Register condition = 0;
  uint32_t kernel = 0;  ///< Among those of the step's back end.
  std::vector<SlotId> buffers;
  std::vector<Register> parameters;
  Register tasks = 0;
  Register grain = 0;  ///< How many tasks a thread should take at once, if there are enough.
  Register scratch_bytes = 0;
  std::vector<Fault> faults;
  Register largest_index = 0;  ///< On a device: a bound on the kernel's index arithmetic.

  // Of a kernel that runs in lockstep, which has `parts`.
  Register steps = 0;
  std::vector<Register> parts;
  Register shared_bytes = 0;
};

/// Runs the first of its launches whose condition holds for the run's sizes, if any does.
struct KernelStep {
  BackendId backend = 0;
  std::vector<KernelLaunch> launches;
  Register flops = 0;
};

/// Copies its input to another memory.
struct CopyStep {};

/// Gives a Growing slot the rows that it keeps of its past. In place, there is nothing to copy.
struct GrowStep {};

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
  std::variant<KernelStep, RoutineStep, ReadStep, DemandStep, IfStep, LoopStep, CopyStep, GrowStep>
      action;
  std::vector<SlotId> inputs;   ///< For a kernel, the buffers of all its launches.
  std::vector<SlotId> outputs;  ///< For a kernel, those that it writes.
  std::vector<SlotId> born;     ///< Slots that get their memory before it.
  std::vector<SlotId> dying;    ///< Slots that nothing reads after it.
  std::vector<NodeId> origins;
  bool joins_previous = false;  ///< Whether it may run beside the step before it. See waves.h.
};

struct SizeCheck {
  Register condition = 0;
  std::string message;
  std::vector<Register> shown;
  std::vector<NodeId> origins;
  bool is_assumption = false;  ///< Then a run that fails it needs a variant.
};

/// Steps whose sizes are all known before the first of them runs.
struct Segment {
  std::vector<Register> symbols;   ///< Those that its sizes depend on.
  std::vector<Register> formulas;  ///< What to evaluate on entry, in order.
  std::vector<SlotId> growing;     ///< The slots whose capacity is decided on entry.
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

struct KernelInfo {
  std::string symbol;
  std::string plan;  ///< In words, for people.
};

/// A back end, and the kernels that a program has on it.
struct BackendKernels {
  std::string name;
  bool is_accelerator = false;
  std::vector<KernelInfo> kernels;
};

struct Program {
  Signature signature;
  std::vector<Formula> formulas;
  std::vector<Slot> slots;
  std::vector<Block> blocks;  ///< The model's own is the first.
  std::vector<BackendKernels> backends;
  std::vector<RoutineCall> routines;
  std::vector<int64_t> weight_sizes;  ///< In bytes.
  std::vector<std::string> strings;   ///< The string table that its constants refer to.
  std::vector<SourceNode> nodes;      ///< The origins of its steps and checks.
  std::vector<PlacedNode> placement;  ///< In the order of the graph.
  bool has_demands = false;
  bool has_assumptions = false;
  std::optional<Register> last_positions;  ///< A symbol that takes its value from RunOptions.

  /// The kernel's symbol, after its back end's name unless that is the first:
  /// "interpreter:oj3_map".
  std::string name_of(BackendId backend, uint32_t kernel) const;

  /// "Conv 'stem', Relu 'act'".
  std::string describe(const std::vector<NodeId>& origins) const;

  bool uses_accelerator() const;
};

/// Adds the registers that a step or a check reads to `registers`, without those of nested blocks.
void add_registers(const Program& program, const Step& step, std::vector<Register>& registers);
void add_registers(const SizeCheck& check, std::vector<Register>& registers);

/// The same for the size and the strides of a slot, which may be kNoSlot.
void add_registers(const Program& program, SlotId slot, std::vector<Register>& registers);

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
