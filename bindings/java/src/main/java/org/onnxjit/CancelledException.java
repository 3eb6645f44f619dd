package org.onnxjit;

/** A run was cancelled or interrupted, or its deadline passed. */
public final class CancelledException extends OnnxJitException {
  private static final long serialVersionUID = 1;

  CancelledException(String message) {
    super(message);
  }
}
