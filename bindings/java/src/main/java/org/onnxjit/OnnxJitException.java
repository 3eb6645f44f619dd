package org.onnxjit;

/**
 * The base of all that onnxjit throws, after which a session is still usable. It is thrown itself
 * only for a bug in onnxjit.
 */
public class OnnxJitException extends RuntimeException {
  private static final long serialVersionUID = 1;

  OnnxJitException(String message) {
    super(message);
  }
}
