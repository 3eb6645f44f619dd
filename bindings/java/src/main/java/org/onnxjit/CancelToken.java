package org.onnxjit;

/** Stops every run that is given it, once any thread cancels it. */
public final class CancelToken {
  private volatile boolean cancelled;

  /** Makes a token that is not cancelled. */
  public CancelToken() {}

  /** Makes those runs throw {@link CancelledException}, now and later. */
  public void cancel() {
    cancelled = true;
  }

  /** Returns whether {@link #cancel} has been called. */
  public boolean isCancelled() {
    return cancelled;
  }
}
