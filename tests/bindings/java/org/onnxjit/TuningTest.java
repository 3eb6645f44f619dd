package org.onnxjit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TuningTest {
  private static final Map<String, Tensor> INPUTS = Map.of("x", Tensor.of(new float[4096], 64, 64));

  @TempDir Path cache;

  private Tuning tune(Map<String, Tensor> inputs, Consumer<Tuning> progress) {
    SessionOptions options = new SessionOptions().cacheDir(cache);
    return Tuning.tune(Models.path("square"), options, inputs, Duration.ofSeconds(2), progress);
  }

  @Test
  void reportsItsRoundsAndLeavesTheModelInTheCache() {
    List<Tuning> rounds = new ArrayList<>();
    Tuning result = tune(INPUTS, rounds::add);
    assertEquals(result.tried(), rounds.get(rounds.size() - 1).tried());
    assertTrue(result.candidates() > 0 && result.secondsAfter() > 0);
    SessionOptions options = new SessionOptions().cacheDir(cache);
    try (ExecutionSession session = new ExecutionSession(Models.path("square"), options)) {
      assertTrue(session.stats().cacheHit());
    }
  }

  @Test
  void stopsWhenInterruptedOrWhenItsCallbackThrows() {
    assertThrows(
        CancelledException.class, () -> tune(INPUTS, soFar -> Thread.currentThread().interrupt()));
    Thread.interrupted();
    assertThrows(NumberFormatException.class, () -> tune(INPUTS, soFar -> Long.parseLong("x")));
    assertThrows(InvalidInputException.class, () -> tune(Map.of(), null));
  }
}
