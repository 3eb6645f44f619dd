#include <chrono>
#include <cstdio>
#include <onnxjit.hpp>
#include <vector>

int main() {
  // EXAMPLE
}
