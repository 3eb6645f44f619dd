package org.onnxjit;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.Test;

class ServingTest {
  private static final List<Tensor> FOREVER = List.of(Tensor.of(new long[] {Long.MAX_VALUE}));

  private static Throwable failureOf(CompletableFuture<Outputs> future) {
    return assertThrows(CompletionException.class, future::join).getCause();
  }

  @Test
  void futuresGetTheirOwnResultsAndErrorsWhichAreCounted() {
    try (ExecutionSession session = Models.load("lookup")) {
      CompletableFuture<Outputs> good =
          session.runAsync(Map.of("index", Tensor.of(new long[] {2}, 1)));
      CompletableFuture<Outputs> bad = session.runAsync(Tensor.of(new long[] {3}, 1));
      assertEquals(30, good.join().tensor(0).floats()[0]);
      assertInstanceOf(RunException.class, failureOf(bad));
      Stats stats = session.stats();
      assertEquals(
          List.of(2L, 1L, 0L, 0L),
          List.of(stats.runs(), stats.errors(), stats.runsInFlight(), stats.runsQueued()));
      assertTrue(stats.runSeconds() > 0);
    }
  }

  @Test
  void fullQueueRefusesAndCancelledFuturesLeaveIt() throws InterruptedException {
    SessionOptions options = new SessionOptions().set("max-queued-runs", "300");
    try (ExecutionSession session = new ExecutionSession(Models.path("spin"), options)) {
      List<CompletableFuture<Outputs>> futures = new ArrayList<>();
      for (int i = 0; i < 300; i++) {
        futures.add(session.runAsync(FOREVER, RunOptions.DEFAULT));
      }
      assertInstanceOf(
          OverloadedException.class, failureOf(session.runAsync(FOREVER, RunOptions.DEFAULT)));
      assertTrue(session.stats().runsQueued() > 0);

      futures.forEach(future -> future.cancel(true));
      assertEquals(1, session.runAsync(Tensor.of(new long[] {1})).join().tensor(0).floats()[0]);
      while (session.stats().runsInFlight() + session.stats().runsQueued() > 0) {
        Thread.sleep(1);
      }
    }
  }

  @Test
  void timeoutsAndTokensStopRuns() {
    try (ExecutionSession session = Models.load("spin")) {
      RunOptions brief = RunOptions.DEFAULT.withTimeout(Duration.ofMillis(10));
      assertInstanceOf(CancelledException.class, failureOf(session.runAsync(FOREVER, brief)));
      CancelToken token = new CancelToken();
      CompletableFuture<Outputs> endless =
          session.runAsync(FOREVER, RunOptions.DEFAULT.withCancelToken(token));
      token.cancel();
      assertInstanceOf(CancelledException.class, failureOf(endless));
    }
  }
}
