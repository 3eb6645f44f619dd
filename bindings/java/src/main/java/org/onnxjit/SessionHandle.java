package org.onnxjit;

import java.util.concurrent.atomic.AtomicInteger;

/** A native session, which is freed when it has been closed and its last user has left. */
final class SessionHandle implements Runnable {
  private static final int CLOSED = Integer.MIN_VALUE;

  private final long address;

  /** The number of users, with the sign bit set once closed. */
  private final AtomicInteger state = new AtomicInteger();

  SessionHandle(long address) {
    this.address = address;
  }

  /** Returns the address, which is valid until the matching {@link #release}. */
  long acquire() {
    int seen;
    do {
      seen = state.get();
      if (seen < 0) {
        throw new IllegalStateException("the session is closed");
      }
    } while (!state.compareAndSet(seen, seen + 1));
    return address;
  }

  void release() {
    if (state.decrementAndGet() == CLOSED) {
      Native.free(address);
    }
  }

  /** Closes the handle. The cleaner calls this at most once. */
  @Override
  public void run() {
    if (state.addAndGet(CLOSED) == CLOSED) {
      Native.free(address);
    }
  }
}
