package org.onnxjit;

/** The model, or this machine, needs something that onnxjit cannot do. */
public final class UnsupportedException extends OnnxJitException {
  private static final long serialVersionUID = 1;

  UnsupportedException(String message) {
    super(message);
  }
}
