package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Locale;

/** The native functions about the whole process, and the one that they call back. */
final class NativeProcess {
  /** In the order of the C interface's levels, whose last is "fatal". */
  private static final List<Level> LEVELS =
      List.of(Level.TRACE, Level.DEBUG, Level.INFO, Level.WARNING, Level.ERROR, Level.ERROR);

  private NativeProcess() {}

  static native Object[] listBackends();

  static native boolean isSupportedBackend(byte[] name);

  static native void setBackend(byte[] name);

  static native Object[] getBackend();

  static native void setEnabled(boolean enabled);

  static native boolean isEnabled();

  static native void setDisabledOps(byte[] types);

  static native Object[] getDisabledOps();

  static native void resetSettings();

  static native Object[] systemMetadata();

  static native Object[] placement(long session);

  /** Has the runtime's messages sent to {@link #log}. */
  static native void takeLog();

  static native void setLogLevel(int level);

  static int numberOf(Level level) {
    return level == Level.OFF ? LEVELS.size() - 1 : Math.max(LEVELS.indexOf(level), 0);
  }

  /** Takes one of the library's messages, on any thread. */
  static void log(int number, byte[] encodedMessage) {
    Level level = LEVELS.get(number);
    String message = new String(encodedMessage, UTF_8);
    System.Logger logger = System.getLogger("org.onnxjit");
    if (logger.isLoggable(level)) {
      logger.log(level, message);
    } else if (level.getSeverity() < Level.INFO.getSeverity()) {
      // Such detail comes only when it is asked for, and a logger that nobody set up drops it.
      System.err.println("onnxjit " + level.getName().toLowerCase(Locale.ROOT) + ": " + message);
    }
  }

  /** Throws the exception for one of the C interface's kinds of error. */
  static void fail(int kind, byte[] encodedMessage) {
    Native.fail(kind, encodedMessage);
  }
}
