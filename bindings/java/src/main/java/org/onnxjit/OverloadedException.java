package org.onnxjit;

/** A session's queue of asynchronous runs is full. */
public final class OverloadedException extends OnnxJitException {
  private static final long serialVersionUID = 1;

  OverloadedException(String message) {
    super(message);
  }
}
