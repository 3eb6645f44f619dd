package org.onnxjit;

/** A run failed: a bad index, a zero divisor, no memory. */
public final class RunException extends OnnxJitException {
  private static final long serialVersionUID = 1;

  RunException(String message) {
    super(message);
  }
}
