// A model through import, the passes and planning, and then through a run on the interpreter.
#include "core/base/budget.h"
#include "core/session/session.h"
#include "jit/engine/cpu_backend.h"
#include "tests/fuzz/fuzzing.h"

namespace oj {
namespace {

// Small enough that all that passes is quick.
constexpr int64_t kMemory = 200'000;
constexpr auto kRunTime = std::chrono::milliseconds(100);

Options tight_options(const char* backend) {
  Options options;
  options.set_flags(
      format("--backend={0} --threads=1 --no-cache --max-nodes=2000 --max-folded-size={1} "
             "--max-run-memory={1}",
             backend, kMemory));
  return options;
}

Datum zeros_for(const Port& port) {
  if (port.kind == Datum::Kind::Map)
    return Datum::map(Tensor::zeros(port.key_dtype, {1}), Tensor::zeros(port.dtype, {1}));
  const Extents shape =
      map_to_vector(port.shape.value_or(std::vector<PortDim>(1)),
                    [](const PortDim& dim) { return dim.size < 0 ? 2 : dim.size; });
  const Tensor tensor = Tensor::zeros(port.dtype, shape);
  return port.kind == Datum::Kind::Sequence ? Datum::sequence({tensor, tensor}) : tensor;
}

void interpret(const ModelLocation& model) {
  const Session session(model, tight_options("interpreter"));
  const MemoryBudget budget(kMemory, "the inputs are too large");
  session.run(map_to_vector(session.signature().inputs, zeros_for),
              {.stop = {.deadline = RunOptions::Clock::now() + kRunTime}});
}

}  // namespace
}  // namespace oj

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace oj;
  register_cpu_backend();
  const ModelLocation model{.bytes = as_text(data, size)};
  if (succeeds([&] { dump_model(model, tight_options("cpu"), "program"); }))
    succeeds([&] { interpret(model); });
  return 0;
}
