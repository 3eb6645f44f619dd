package org.onnxjit;

/** The caller's inputs or options do not fit. */
public final class InvalidInputException extends OnnxJitException {
  private static final long serialVersionUID = 1;

  InvalidInputException(String message) {
    super(message);
  }
}
