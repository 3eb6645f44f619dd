package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.function.Consumer;

/** The functions of the native side, and those that it calls back. */
final class Native {
  private Native() {}

  /** Loads the model in {@code model}, or at the path that it holds. */
  static native long load(byte[] model, boolean isPath, byte[] options);

  static native void free(long session);

  static native Object[] describe(long session);

  static native Object[] stats(long session);

  static native long trim(long session);

  static native int queueLimit(long session);

  /** {@code state} is zero for a run without one. */
  static native Object[] run(
      long session, long state, byte[] request, Object[] attachments, CancelToken token);

  static native long createState(long session, byte[] ties);

  static native void freeState(long state);

  static native Object[] describeState(long state);

  static native Object[] stateValue(long state, byte[] input);

  static native Object[] resetState(long state);

  static native long createGenerator(long session);

  static native long copyGenerator(long generator);

  static native void freeGenerator(long generator);

  static native boolean startGenerator(long generator, byte[] request);

  /** Returns -1 at the end. */
  static native int nextToken(long generator, CancelToken token);

  static native boolean rewindGenerator(long generator, int length);

  static native Object[] generatorTokens(long generator);

  static native Object[] generatorLogits(long generator, byte[] request);

  static native Object[] generatorStats(long generator);

  static native Tuning tune(
      byte[] path, byte[] options, byte[] request, Object[] attachments, Consumer<Tuning> listener);

  /** Makes the tuner's report, and gives it to {@code listener} unless that is null. */
  static Tuning tuned(
      Consumer<Tuning> listener,
      long candidates,
      long tried,
      long rejected,
      long changed,
      double before,
      double after) {
    Tuning tuning = new Tuning(candidates, tried, rejected, changed, before, after);
    if (listener != null) {
      listener.accept(tuning);
    }
    return tuning;
  }

  /** Asked before a run and now and then during it, on the thread that runs. */
  static boolean shouldStop(CancelToken token) {
    return Thread.currentThread().isInterrupted() || (token != null && token.isCancelled());
  }

  /** Throws the exception for one of the C interface's kinds of error. */
  static void fail(int kind, byte[] encodedMessage) {
    String message = new String(encodedMessage, UTF_8);
    switch (kind) {
      case 1:
        throw new InvalidModelException(message);
      case 2:
        throw new UnsupportedException(message);
      case 3:
        throw new InvalidInputException(message);
      case 4:
        throw new RunException(message);
      case 5:
        throw new CancelledException(message);
      default:
        throw new OnnxJitException(message);
    }
  }
}
