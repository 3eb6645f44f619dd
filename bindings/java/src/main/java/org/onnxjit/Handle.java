package org.onnxjit;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;

/** A native object, which is freed when it has been closed or lost and its last user has left. */
final class Handle {
  private static final Cleaner CLEANER = Cleaner.create();
  private static final int CLOSED = Integer.MIN_VALUE;

  private final String kind;
  private final long address;
  private final LongConsumer free;
  private final Cleaner.Cleanable cleanable;

  /** The number of users, with the sign bit set once closed. */
  private final AtomicInteger users;

  Handle(String kind, long address, LongConsumer free) {
    this.kind = kind;
    this.address = address;
    this.free = free;
    AtomicInteger count = new AtomicInteger();
    users = count;
    cleanable =
        CLEANER.register(
            this,
            () -> {
              if (count.addAndGet(CLOSED) == CLOSED) {
                free.accept(address);
              }
            });
  }

  /** Calls {@code user} with the address, which is valid until it returns. */
  <T> T use(LongFunction<T> user) {
    int seen;
    do {
      seen = users.get();
      if (seen < 0) {
        throw new IllegalStateException("the " + kind + " is closed");
      }
    } while (!users.compareAndSet(seen, seen + 1));
    try {
      return user.apply(address);
    } finally {
      if (users.decrementAndGet() == CLOSED) {
        free.accept(address);
      }
      Reference.reachabilityFence(this);
    }
  }

  /** Closing twice is fine. */
  void close() {
    cleanable.clean();
  }
}
