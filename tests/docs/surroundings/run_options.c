#include <onnxjit.h>

int main(void) {
  oj_session* session;
  oj_value *pixels, *my_buffer;
  static float blank[64];
  if (oj_session_load("digits.onnx", NULL, &session) ||
      oj_tensor_borrow(OJ_FLOAT32, (const int64_t[]){1, 1, 8, 8}, 4, blank, sizeof blank,
                       &pixels) ||
      oj_tensor_create(OJ_FLOAT32, (const int64_t[]){1, 10}, 2, &my_buffer)) {
    return 1;
  }
  // EXAMPLE
  return status != NULL;
}
