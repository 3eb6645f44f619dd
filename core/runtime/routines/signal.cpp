// The Fourier transform.
#include <array>
#include <bit>
#include <mutex>

#include "core/base/fork.h"
#include "core/runtime/fft.h"
#include "core/runtime/routine_support.h"

namespace oj {
namespace {

/// Other runtimes' rounding never lets a bin cancel exactly at a length that is no power of two,
/// and models rely on that: exporters write a phase as `Atan(imaginary / real)`. So such a bin gets
/// a real part that is far below the transform's own error.
template <class Real>
void avoid_zeros(std::span<std::complex<Real>> spectrum) {
  if (!contains(spectrum, std::complex<Real>())) return;
  Real largest = 0;
  for (const std::complex<Real>& bin : spectrum)
    largest = std::max({largest, std::abs(bin.real()), std::abs(bin.imag())});
  constexpr Real kShare = std::numeric_limits<Real>::epsilon() / 256;
  std::ranges::replace(spectrum, std::complex<Real>(), std::complex<Real>(largest * kShare));
}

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
        const std::span signal(signals.data<std::complex<Real>>() + i * length, length);
        fft->transform(signal, scratch);
        if (!std::has_single_bit(signal.size())) avoid_zeros(signal);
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
