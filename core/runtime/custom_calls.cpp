#include "core/runtime/custom_calls.h"

#include <mutex>
#include <sstream>

#include "core/runtime/fields.h"

namespace oj {
namespace {

// A loop must not pile up results without end. Past this, a new attempt makes the calls again.
constexpr int64_t kMostRecordedBytes = 64 << 20;
constexpr int64_t kBytesPerValue = 256;

/// An input, and a result too, may lie in memory or in a table of strings that the run reuses.
std::vector<Datum> cloned(std::span<const Datum> values) {
  const auto strings = std::make_shared<StringTable>();
  return map_to_vector(values, [&](const Datum& value) {
    return value.kind == Datum::Kind::Tensor ? value.tensor.clone().interned_in(strings) : value;
  });
}

std::string serialized(const Attributes& attributes) {
  std::ostringstream stream;
  Writer archive(stream);
  archive(attributes);
  return std::move(stream).str();
}

bool are_equal(const Datum& a, const Datum& b) {
  return a.kind == b.kind && (a.kind != Datum::Kind::Tensor || a.tensor == b.tensor);
}

/// The kernels of one operator in one session, by all that they were told of their nodes.
class Kernels {
 public:
  explicit Kernels(std::function<Routine(const CustomNode&)> prepare)
      : prepare_(std::move(prepare)) {}

  std::shared_ptr<const Routine> of(const CustomNode& node) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const Routine>& kernel = kernels_[serialized(node.stored())];
    if (!kernel) kernel = std::make_shared<const Routine>(prepare_(node));
    return kernel;
  }

 private:
  std::function<Routine(const CustomNode&)> prepare_;
  std::mutex mutex_;  // Only held while loading, which a fork waits for.
  std::map<std::string, std::shared_ptr<const Routine>> kernels_;
};

}  // namespace

void CallLog::begin_attempt(bool may_restart) {
  may_restart_ = may_restart;
  for (auto& [kernel, calls] : calls_) calls.made = 0;
}

std::vector<Datum> CallLog::call(const Routine& kernel, std::span<Datum> inputs,
                                 const RoutineContext& context) {
  Calls& calls = calls_[&kernel];
  const bool is_new = calls.made == calls.recorded.size();
  if (!is_new && std::ranges::equal(inputs, calls.recorded[calls.made].inputs, are_equal))
    return cloned(calls.recorded[calls.made++].results);
  if (!is_new || !may_restart_ || bytes_ > kMostRecordedBytes) return kernel(inputs, context);

  Call call{cloned(inputs)};
  std::vector<Datum> results = kernel(inputs, context);
  call.results = cloned(results);
  for (const Datum& value : concatenated(call.inputs, call.results))
    bytes_ += kBytesPerValue + (value.kind == Datum::Kind::Tensor ? value.tensor.bytes() : 0);
  calls.recorded.push_back(std::move(call));
  ++calls.made;
  return results;
}

std::vector<CustomOperator> with_shared_kernels(std::vector<CustomOperator> operators) {
  for (CustomOperator& each : operators) {
    each.prepare = [kernels = std::make_shared<Kernels>(each.prepare)](const CustomNode& node) {
      return Routine(
          [kernel = kernels->of(node)](std::span<Datum> inputs, const RoutineContext& context) {
            return context.calls != nullptr ? context.calls->call(*kernel, inputs, context)
                                            : (*kernel)(inputs, context);
          });
    };
  }
  return operators;
}

}  // namespace oj
