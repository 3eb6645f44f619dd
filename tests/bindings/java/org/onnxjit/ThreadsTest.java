package org.onnxjit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class ThreadsTest {
  private static final List<Tensor> FOREVER = List.of(Tensor.of(new long[] {Long.MAX_VALUE}));

  private final ExecutionSession spin = Models.load("spin");

  /** A run that never ends by itself, and is under way once this has been made. */
  private final class EndlessRun {
    final FutureTask<Outputs> result;
    final Thread thread;

    EndlessRun(RunOptions options) throws InterruptedException {
      result = new FutureTask<>(() -> spin.run(FOREVER, options));
      thread = new Thread(result);
      thread.start();
      while (thread.isAlive() && !isInNativeRun()) {
        Thread.sleep(1);
      }
    }

    private boolean isInNativeRun() {
      return Arrays.stream(thread.getStackTrace())
          .anyMatch(
              frame ->
                  frame.getClassName().equals(Native.class.getName()) && frame.isNativeMethod());
    }

    void assertCancelled() {
      Throwable cause = assertThrows(ExecutionException.class, result::get).getCause();
      assertInstanceOf(CancelledException.class, cause);
    }
  }

  @AfterEach
  void close() {
    spin.close();
  }

  @Test
  void threadsShareOneSession() {
    try (ExecutionSession session = Models.load("negate")) {
      IntStream.range(1, 2000)
          .parallel()
          .forEach(
              rows -> {
                float[] x = new float[rows];
                Arrays.fill(x, rows);
                assertEquals(
                    -rows, session.run(Tensor.of(x, rows, 1)).tensor(0).floats()[rows - 1]);
              });
    }
  }

  @Test
  void timeoutStopsTheRun() {
    for (Duration limit : List.of(Duration.ZERO, Duration.ofMillis(10))) {
      RunOptions options = RunOptions.DEFAULT.withTimeout(limit);
      assertThrows(CancelledException.class, () -> spin.run(FOREVER, options));
    }
    assertEquals(1, spin.run(Tensor.of(new long[] {1})).tensor(0).floats()[0]);
  }

  @Test
  void interruptStopsTheRun() throws InterruptedException {
    EndlessRun run = new EndlessRun(RunOptions.DEFAULT);
    run.thread.interrupt();
    run.assertCancelled();

    Thread.currentThread().interrupt();
    assertThrows(CancelledException.class, () -> spin.run(FOREVER, RunOptions.DEFAULT));
    assertTrue(Thread.interrupted());
  }

  @Test
  void closingAndCollectingDuringTheRunAreSafe() throws InterruptedException {
    CancelToken token = new CancelToken();
    final EndlessRun run = new EndlessRun(RunOptions.DEFAULT.withCancelToken(token));
    spin.close();
    spin.close();
    System.gc();
    assertThrows(IllegalStateException.class, spin::stats);
    token.cancel();
    run.assertCancelled();
  }
}
