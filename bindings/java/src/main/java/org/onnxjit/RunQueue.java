package org.onnxjit;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/** One session's share of the process's queue of asynchronous runs. */
final class RunQueue {
  private final int limit;
  private final Semaphore places;
  private final AtomicInteger waiting = new AtomicInteger();

  RunQueue(int limit) {
    this.limit = limit;
    places = new Semaphore(limit);
  }

  int waiting() {
    return waiting.get();
  }

  /** Completing the future in any way, as by cancelling it, stops the run. */
  CompletableFuture<Outputs> submit(Function<RunOptions, Outputs> run, RunOptions options) {
    if (!places.tryAcquire()) {
      return CompletableFuture.failedFuture(
          new OverloadedException("the session's queue is full: max-queued-runs is " + limit));
    }
    CompletableFuture<Outputs> future = new CompletableFuture<>();
    CancelToken token = new CancelToken(options.cancelToken);
    long queued = System.nanoTime();
    Runnable task =
        () -> {
          waiting.decrementAndGet();
          RunOptions chosen = options.withCancelToken(token);
          if (options.timeout != null) {
            chosen = chosen.withTimeout(options.timeout.minusNanos(System.nanoTime() - queued));
          }
          complete(future, run, chosen);
        };
    waiting.incrementAndGet();
    Workers.POOL.execute(task);
    future.whenComplete(
        (outputs, failure) -> {
          token.cancel();
          if (failure != null && Workers.POOL.remove(task)) {
            waiting.decrementAndGet();
            places.release();
          }
        });
    return future;
  }

  /** Frees the run's place before its dependent stages, which may well queue the next run. */
  private void complete(
      CompletableFuture<Outputs> future, Function<RunOptions, Outputs> run, RunOptions options) {
    Outputs outputs;
    try {
      outputs = run.apply(options);
    } catch (RuntimeException | Error failure) {
      places.release();
      future.completeExceptionally(failure);
      return;
    }
    places.release();
    future.complete(outputs);
  }

  /** Its threads are daemons, and end when they are idle, so they hold up no exit or unloading. */
  private static final class Workers {
    static final ThreadPoolExecutor POOL = create(Runtime.getRuntime().availableProcessors());

    private static ThreadPoolExecutor create(int threads) {
      ThreadPoolExecutor pool =
          new ThreadPoolExecutor(
              threads, threads, 10, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Workers::daemon);
      pool.allowCoreThreadTimeOut(true);
      return pool;
    }

    private static Thread daemon(Runnable work) {
      Thread thread = new Thread(work, "onnxjit-async");
      thread.setDaemon(true);
      return thread;
    }
  }
}
