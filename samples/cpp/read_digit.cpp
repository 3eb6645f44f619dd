// Reads a handwritten digit: read_digit samples/digits/digits.onnx
#include <onnxjit.hpp>

#include <cstdio>
#include <string_view>
#include <vector>

constexpr std::string_view kPicture =
    "  ##### "
    "     ## "
    "     #  "
    "  ##### "
    "    #   "
    "   ##   "
    "   #    "
    "   #    ";

int main(int argc, char** argv) try {
  std::vector<float> pixels;
  for (const char mark : kPicture) pixels.push_back(mark == '#');

  const onnxjit::ExecutionSession session(argc > 1 ? argv[1] : "digits.onnx");
  const auto outputs = session.run({{"pixels", onnxjit::Value::borrow(pixels, {1, 1, 8, 8})}});

  const auto probabilities = outputs[0].view<float>();
  for (int digit = 0; digit < 10; ++digit)
    std::printf("%d: %.8e\n", digit, probabilities(0, digit));
} catch (const onnxjit::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
