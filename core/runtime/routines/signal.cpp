// The Fourier transform.
#include <array>
#include <mutex>

#include "core/os/fork.h"
#include "core/runtime/fft.h"
#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// Transforms the signals of a tensor whose last axes are the samples and their two parts.
template <class Real>
class Fourier {
 public:
  explicit Fourier(const Attributes&) {}

  std::vector<Datum> operator()(std::span<Datum> inputs, const RoutineContext& context) const {
    const Tensor signals = inputs[0].tensor.clone();
    if (signals.size() == 0) return {signals};
    const int64_t length = signals.shape().rbegin()[1];
    const std::shared_ptr<const Fft<Real>> fft = plan(length);
    share_work(context, signals.size() / 2 / length, 10 * length, [&](int64_t i, int64_t end, int) {
      for (std::vector<std::complex<Real>> scratch; i < end; ++i) {
        fft->transform(std::span(signals.data<std::complex<Real>>() + i * length, length), scratch);
      }
    });
    return {signals};
  }

 private:
  std::shared_ptr<const Fft<Real>> plan(int64_t length) const {
    std::unique_lock lock(mutex_);
    if (latest_ && latest_->length() == length) return latest_;
    lock.unlock();  // Planning polls for cancellation, which may run the caller's code.
    const auto planned = std::make_shared<const Fft<Real>>(length);
    lock.lock();
    return latest_ = planned;
  }

  mutable ForkSafeMutex mutex_;
  mutable std::shared_ptr<const Fft<Real>> latest_;
};

constexpr std::array kRoutines{
    prepared_routine<Fourier<float>>("fourier_float32"),
    prepared_routine<Fourier<double>>("fourier_float64"),
};

}  // namespace

std::span<const RoutineEntry> signal_routines() { return kRoutines; }

}  // namespace oj
