/* Prints, round by round, the seconds of one call on a model with one float32[1, 4] input. */
#include <onnxjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kRounds = 200, kCallsPerRound = 10000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static void check(oj_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", oj_status_message(status));
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  const float elements[] = {1, 2, 3, 4};
  const int64_t shape[] = {1, 4};
  oj_session* session;
  oj_value* input;
  check(oj_session_load(argv[argc - 1], NULL, &session));
  check(oj_tensor_borrow(OJ_FLOAT32, shape, 2, elements, sizeof elements, &input));

  const oj_value* inputs[] = {input};
  for (int round = 0; round < kRounds; ++round) {
    const double start = now();
    for (int call = 0; call < kCallsPerRound; ++call) {
      oj_value* output;
      check(oj_session_run(session, inputs, 1, &output, 1, NULL));
      oj_value_free(output);
    }
    printf("%g\n", (now() - start) / kCallsPerRound);
  }
  return EXIT_SUCCESS;
}
