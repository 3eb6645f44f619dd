#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace oj {

/// The discrete Fourier transform of one length, in O(n log n) whatever its factors.
/// `Real` is float or double.
template <class Real>
class Fft {
 public:
  using Complex = std::complex<Real>;

  explicit Fft(int64_t length);

  int64_t length() const { return length_; }

  /// Transforms `signal` in place. It grows `scratch` as it needs.
  void transform(std::span<Complex> signal, std::vector<Complex>& scratch) const;

 private:
  void prepare_convolution();
  void run_passes(Complex* signal, Complex* spare) const;
  void run_pass(int64_t radix, int64_t stride, const Complex* from, Complex* to) const;

  int64_t length_;
  std::vector<int64_t> radices_;
  std::vector<Complex> roots_;

  // A length with a large prime factor is done as a convolution with a chirp, after Bluestein.
  std::unique_ptr<Fft> padded_;
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
};

}  // namespace oj
