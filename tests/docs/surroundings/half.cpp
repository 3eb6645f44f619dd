#include <cstdint>
#include <onnxjit.hpp>

namespace Eigen {
struct half {
  std::uint16_t bits;
};
}  // namespace Eigen

// EXAMPLE

int main() { return onnxjit::Value::tensor(OJ_FLOAT16, {2}).view<Eigen::half>().size() != 2; }
