#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // On any machine, the pool is then a tree of several levels.
  setenv("ONNXJIT_CORES", "64", /*replace=*/1);
  return doctest::Context(argc, argv).run();
}
