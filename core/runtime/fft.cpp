#include "core/runtime/fft.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "core/base/cancellation.h"

namespace oj {
namespace {

// A pass costs its radix for each element. Beyond this, the convolution is cheaper.
constexpr int64_t kLargestRadix = 31;

constexpr int64_t kRootNanoseconds = 30;

/// The product, without the library's recovery of infinities.
template <class Complex>
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

template <class Complex>
Complex times_i(Complex z) {
  return {-z.imag(), z.real()};
}

/// The point `k` / `n` of the way clockwise round the unit circle, exact on the axes.
std::complex<double> root(int64_t k, int64_t n) {
  constexpr std::array<std::complex<double>, 4> kQuarters{{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  const double rest = static_cast<double>(4 * k % n) / static_cast<double>(n);
  return times(kQuarters.at(4 * k / n), std::polar(1.0, -std::numbers::pi / 2 * rest));
}

/// Makes `numbers` that many zeros. Touching hundreds of megabytes takes long, so it polls.
template <class Complex>
void assign_zeros(std::vector<Complex>& numbers, size_t size) {
  constexpr size_t kPiece = 1 << 20;
  numbers.clear();
  numbers.reserve(size);
  while (size - numbers.size() > kPiece) {
    numbers.resize(numbers.size() + kPiece);
    Cancellation::poll();
  }
  numbers.resize(size);
}

// A butterfly transforms the terms `get(r)`, and gives result `k` to `put(k, result)`.

void butterfly_of_two(const auto& get, const auto& put) {
  put(0, get(0) + get(1));
  put(1, get(0) - get(1));
}

void butterfly_of_four(const auto& get, const auto& put) {
  const std::array even{get(0) + get(2), get(0) - get(2)};
  const std::array odd{get(1) + get(3), times_i(get(3) - get(1))};
  put(0, even[0] + odd[0]);
  put(1, even[1] + odd[1]);
  put(2, even[0] - odd[0]);
  put(3, even[1] - odd[1]);
}

/// Terms `r` and `radix - r` meet conjugate roots, so their sum takes a cosine and their
/// difference a sine.
void odd_butterfly(int64_t radix, const auto& get, const auto& put, const auto& root_at) {
  for (int64_t k = 0; 2 * k < radix; ++k) {
    auto cosines = get(0);
    decltype(cosines) sines;
    for (int64_t r = 1, turn = k; 2 * r < radix; ++r, turn += turn + k < radix ? k : k - radix) {
      cosines += (get(r) + get(radix - r)) * root_at(turn).real();
      sines += (get(r) - get(radix - r)) * root_at(turn).imag();
    }
    put(k, cosines + times_i(sines));
    if (k > 0) put(radix - k, cosines - times_i(sines));
  }
}

}  // namespace

template <class Real>
Fft<Real>::Fft(int64_t length) : length_(length) {
  int64_t rest = length;
  for (; rest > 1 && rest % 4 == 0; rest /= 4) radices_.push_back(4);
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; rest > 1 && rest % radix == 0; rest /= radix) radices_.push_back(radix);
  }
  if (rest > 1) {
    prepare_convolution();
  } else {
    Pacer pacer;
    roots_.reserve(length);
    for (int64_t k = 0; k < length; ++k) {
      pacer.spend(kRootNanoseconds);
      roots_.emplace_back(root(k, length));
    }
  }
}

template <class Real>
void Fft<Real>::prepare_convolution() {
  const size_t size = std::bit_ceil(static_cast<size_t>(2 * length_ - 1));
  padded_ = std::make_unique<Fft>(size);
  assign_zeros(chirp_spectrum_, size);
  chirp_.reserve(length_);
  Pacer pacer;
  for (int64_t k = 0, square = 0; k < length_; ++k) {
    pacer.spend(kRootNanoseconds);
    chirp_.emplace_back(root(square, 2 * length_));
    chirp_spectrum_[k] = std::conj(chirp_[k]) / static_cast<Real>(size);
    chirp_spectrum_[(size - k) % size] = chirp_spectrum_[k];
    square = (square + 2 * k + 1) % (2 * length_);
  }
  std::vector<Complex> scratch;
  padded_->transform(chirp_spectrum_, scratch);
}

// Stockham's form, which leaves the result in order. `stride` transforms are interleaved so far.
template <class Real>
void Fft<Real>::run_pass(int64_t radix, int64_t stride, const Complex* from, Complex* to) const {
  const int64_t part = length_ / radix;
  Pacer pacer;
  for (int64_t block = 0; block < part; block += stride) {
    for (int64_t i = 0; i < stride; ++i) {
      pacer.spend(2 * radix);
      const auto get = [&](int64_t r) { return from[block + i + r * part]; };
      const auto put = [&](int64_t k, Complex result) {
        to[block * radix + k * stride + i] = times(result, roots_[block * k]);
      };
      switch (radix) {
        case 2: butterfly_of_two(get, put); break;
        case 4: butterfly_of_four(get, put); break;
        default: odd_butterfly(radix, get, put, [&](int64_t k) { return roots_[k * part]; });
      }
    }
  }
}

template <class Real>
void Fft<Real>::run_passes(Complex* signal, Complex* spare) const {
  int64_t stride = 1;
  for (const int64_t radix : radices_) {
    run_pass(radix, stride, signal, spare);
    std::swap(signal, spare);
    stride *= radix;
  }
  if (radices_.size() % 2 != 0) std::copy_n(signal, length_, spare);
}

template <class Real>
void Fft<Real>::transform(std::span<Complex> signal, std::vector<Complex>& scratch) const {
  if (!padded_) {
    if (scratch.size() < signal.size()) assign_zeros(scratch, signal.size());
    run_passes(signal.data(), scratch.data());
    return;
  }
  const size_t size = chirp_spectrum_.size();
  assign_zeros(scratch, 2 * size);
  std::ranges::transform(signal, chirp_, scratch.begin(), times<Complex>);
  padded_->run_passes(scratch.data(), scratch.data() + size);
  // Conjugating before and after makes the transform its own inverse.
  for (size_t k = 0; k < size; ++k) scratch[k] = std::conj(times(scratch[k], chirp_spectrum_[k]));
  padded_->run_passes(scratch.data(), scratch.data() + size);
  for (int64_t k = 0; k < length_; ++k) signal[k] = times(std::conj(scratch[k]), chirp_[k]);
}

template class Fft<float>;
template class Fft<double>;

}  // namespace oj
