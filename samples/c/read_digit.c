/* Reads a handwritten digit: read_digit samples/digits/digits.onnx */
#include <onnxjit.h>
#include <stdio.h>
#include <stdlib.h>

static const char kPicture[] =
    "  ##### "
    "     ## "
    "     #  "
    "  ##### "
    "    #   "
    "   ##   "
    "   #    "
    "   #    ";

static void check(oj_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", oj_status_message(status));
  oj_status_free(status);
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  float pixels[64];
  for (int i = 0; i < 64; ++i) pixels[i] = kPicture[i] == '#';

  oj_session* session;
  check(oj_session_load(argc > 1 ? argv[1] : "digits.onnx", NULL, &session));

  const int64_t shape[] = {1, 1, 8, 8};
  oj_value* input;
  check(oj_tensor_borrow(OJ_FLOAT32, shape, 4, pixels, sizeof pixels, &input));

  const oj_value* inputs[] = {input};
  oj_value* output;
  check(oj_session_run(session, inputs, 1, &output, 1, NULL));

  const float* probabilities = oj_tensor_data(output);
  for (int digit = 0; digit < 10; ++digit) printf("%d: %.8e\n", digit, probabilities[digit]);

  oj_value_free(output);
  oj_value_free(input);
  oj_session_free(session);
  return EXIT_SUCCESS;
}
