package org.onnxjit;

/** Stops every run that is given it, once any thread cancels it. */
public final class CancelToken {
  private final CancelToken parent;
  private volatile boolean cancelled;

  /** Makes a token that is not cancelled. */
  public CancelToken() {
    this(null);
  }

  /** Makes one that is also cancelled when {@code parent} is, unless that is null. */
  CancelToken(CancelToken parent) {
    this.parent = parent;
  }

  /** Makes those runs throw {@link CancelledException}, now and later. */
  public void cancel() {
    cancelled = true;
  }

  /** Returns whether {@link #cancel} has been called. */
  public boolean isCancelled() {
    return cancelled || (parent != null && parent.isCancelled());
  }
}
