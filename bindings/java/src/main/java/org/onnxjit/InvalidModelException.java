package org.onnxjit;

/** The file is missing, or is not a valid model. */
public final class InvalidModelException extends OnnxJitException {
  private static final long serialVersionUID = 1;

  InvalidModelException(String message) {
    super(message);
  }
}
