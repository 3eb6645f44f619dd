#include <onnxjit.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  // EXAMPLE
  return 0;
}
