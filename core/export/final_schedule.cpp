#include "core/export/final_schedule.h"

#include <charconv>

namespace oj {

std::span<const RoutineEntry> patterns_routines();

namespace {

/// The last step for which `matches` holds. Bodies come after the graphs around them.
const Step* find_step(const Program& program, const std::function<bool(const Step&)>& matches) {
  const Step* found = nullptr;
  for (const Block& block : program.blocks) {
    for (const Segment& segment : block.segments) {
      for (const Step& step : segment.steps) found = matches(step) ? &step : found;
    }
  }
  return found;
}

std::string_view routine_of(const Program& program, const Step& step) {
  const auto* call = std::get_if<RoutineStep>(&step.action);
  return call != nullptr ? std::string_view(program.routines[call->routine].name) : "";
}

bool is_open_demand(const Step& step) {
  const auto* demand = std::get_if<DemandStep>(&step.action);
  return demand != nullptr && !demand->assumed;
}

[[noreturn]] void refuse_demand(const Program& program, const Step& demand) {
  const SourceNode& node = program.nodes[demand.origins.front()];
  const std::vector<Port>& inputs = program.signature.inputs;
  const std::vector<SlotId>& parameters = program.blocks.front().parameters;
  const SlotId slot = demand.inputs.front();
  const auto gives_rank = [&](const Step& step) {
    return routine_of(program, step) == "rank" && contains(step.outputs, slot);
  };
  const std::string flag = format("--assume={}:", node.name);
  if (const auto given = std::ranges::find(parameters, slot); given != parameters.end()) {
    unsupported("{} needs the value of input '{}' when it is compiled; give it with {}VALUE,...",
                node, inputs[given - parameters.begin()].name, flag);
  }
  if (find_step(program, gives_rank) == nullptr) {
    unsupported(
        "{} needs a value that only a run gives; fix the inputs' sizes that it follows from with "
        "--shapeInformation, or give it with {}VALUE,...",
        node, flag);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].shape) continue;
    unsupported("{} needs the rank of input '{}'; give it with --shapeInformation={}:-1x-1x...",
                node, inputs[i].name, i);
  }
  unsupported(
      "{} needs a rank that only a run gives; fix the inputs' sizes that it follows from with "
      "--shapeInformation, or give it with {}RANK",
      node, flag);
}

/// "1,2" as the content of `slot`.
Tensor parse_fact(const Program& program, const Slot& slot, std::string_view text) {
  return visit_arithmetic(slot.dtype, [&]<class T>(T) {
    std::vector<T> numbers;
    for (const char* next = text.begin(); next != text.end();) {
      const auto [end, error] = std::from_chars(next, text.end(), numbers.emplace_back());
      if (error != std::errc() || (end != text.end() && *end != ','))
        invalid_input("expected numbers of type {}, but got '{}'", slot.dtype, text);
      next = end == text.end() ? end : end + 1;
    }
    const Extents shape = map_to_vector(slot.shape, [&](Register size) -> int64_t {
      const Formula& formula = program.formulas[size];
      return formula.kind == Formula::Kind::Constant ? formula.constant : std::ssize(numbers);
    });
    return Tensor(slot.dtype, shape, Tensor::of(shape, numbers).storage());
  });
}

/// Takes the first item of `assumed` that is about the node of `demand`.
Tensor take_fact(const Program& program, const Step& demand, std::vector<std::string>& assumed) {
  const auto item = std::ranges::find_if(assumed, [&](std::string_view text) {
    return text.substr(0, text.rfind(':')) == program.nodes[demand.origins.front()].name;
  });
  if (item == assumed.end()) refuse_demand(program, demand);
  const std::string text = std::move(*item);
  assumed.erase(item);
  try {
    return parse_fact(program, program.slots[demand.inputs.front()],
                      text.substr(text.rfind(':') + 1));
  } catch (const Error& error) {
    throw error.about("--assume=" + text);
  }
}

void check_ports(const std::vector<Port>& ports, std::string_view role) {
  for (const Port& port : ports) {
    if (port.kind == Datum::Kind::Tensor && !port.optional) continue;
    unsupported("{} '{}' is {}, but a library takes and gives tensors only{}", role, port.name,
                describe_type(port),
                port.key_dtype == DType::Undefined ? "" : "; convert the model without ZipMap");
  }
}

void check_routines(const Program& program) {
  const Step* step = find_step(program, [&](const Step& candidate) {
    const std::string_view name = routine_of(program, candidate);
    return std::ranges::count(patterns_routines(), name, &RoutineEntry::name) > 0;
  });
  if (step != nullptr)
    unsupported("{} needs regular expressions, which a library does not have",
                program.describe(step->origins));
}

}  // namespace

Schedule make_final_schedule(const Compiler& compiler, ModelSource& source, Assumptions assumptions,
                             std::vector<std::string> assumed) {
  SessionStats unused;
  Schedule schedule = compiler.schedule(source.parse(), assumptions, unused);
  check_ports(schedule.program.signature.inputs, "input");
  while (const Step* demand = find_step(schedule.program, is_open_demand)) {
    assumptions.facts[std::get<DemandStep>(demand->action).site] =
        take_fact(schedule.program, *demand, assumed);
    schedule = compiler.schedule(source.parse(), assumptions, unused);
  }
  if (!assumed.empty()) invalid_input("--assume={}: no such node needs a value", assumed.front());
  check_ports(schedule.program.signature.outputs, "output");
  check_routines(schedule.program);
  return schedule;
}

}  // namespace oj
