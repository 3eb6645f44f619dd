#include "core/runtime/program.h"

#include "core/base/util.h"

namespace oj {

std::string Program::name_of(BackendId backend, uint32_t kernel) const {
  const std::string& symbol = backends[backend].kernels[kernel].symbol;
  return backend == 0 ? symbol : format("{}:{}", backends[backend].name, symbol);
}

std::string Program::describe(const std::vector<NodeId>& origins) const {
  return join(origins, ", ", [&](NodeId id) { return nodes[id]; });
}

bool Program::uses_accelerator() const {
  return std::ranges::any_of(backends, [](const BackendKernels& backend) {
    return backend.is_accelerator && !backend.kernels.empty();
  });
}

void add_registers(const Program& program, SlotId id, std::vector<Register>& registers) {
  if (id == kNoSlot) return;
  const Slot& slot = program.slots[id];
  append(registers, slot.shape);
  registers.push_back(slot.bytes);
  if (const std::optional<Growth>& growth = slot.growth)
    registers.insert(registers.end(),
                     {growth->capacity, growth->kept, growth->needed, growth->end});
}

void add_registers(const Program& program, const Step& step, std::vector<Register>& registers) {
  for (const SlotId id : concatenated(step.inputs, step.outputs))
    add_registers(program, id, registers);
  const auto* kernel = std::get_if<KernelStep>(&step.action);
  if (kernel == nullptr) return;
  registers.push_back(kernel->flops);
  for (const KernelLaunch& launch : kernel->launches) {
    registers.insert(registers.end(),
                     {launch.condition, launch.tasks, launch.grain, launch.scratch_bytes,
                      launch.steps, launch.shared_bytes, launch.largest_index});
    append(registers, concatenated(launch.parameters, launch.parts));
    for (const Fault& fault : launch.faults) append(registers, fault.bounds);
  }
}

void add_registers(const SizeCheck& check, std::vector<Register>& registers) {
  append(registers, check.shown);
  registers.push_back(check.condition);
}

}  // namespace oj
