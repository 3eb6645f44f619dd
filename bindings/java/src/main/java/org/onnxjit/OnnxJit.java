package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;

/**
 * The back ends and devices, and what the process sets for all its later sessions. A session's own
 * options beat these settings, and they beat the environment.
 *
 * <p>Messages go to the {@link System.Logger} called {@code org.onnxjit}.
 */
public final class OnnxJit {
  private OnnxJit() {}

  /** Returns "CPU", "INTERPRETER", and "OPENCL" if it has a device. */
  public static List<String> listBackends() {
    NativeLibrary.load();
    return new MessageReader(NativeProcess.listBackends()).list(MessageReader::text);
  }

  /** Returns whether {@link #setBackend} would take this name. */
  public static boolean isSupportedBackend(String name) {
    NativeLibrary.load();
    return NativeProcess.isSupportedBackend(name.getBytes(UTF_8));
  }

  /**
   * Sets the back end of later sessions that name none: one of {@link #listBackends} or "AUTO", in
   * any case. Any other name throws {@link InvalidInputException}, and changes nothing.
   */
  public static void setBackend(String name) {
    NativeLibrary.load();
    NativeProcess.setBackend(name.getBytes(UTF_8));
  }

  /** Returns what {@link #setBackend} or else the environment chose, in capitals. */
  public static String getBackend() {
    NativeLibrary.load();
    return new MessageReader(NativeProcess.getBackend()).text();
  }

  /** Turns compilation off: later sessions that name no back end use the interpreter. */
  public static void disable() {
    NativeLibrary.load();
    NativeProcess.setEnabled(false);
  }

  /** Undoes {@link #disable}. */
  public static void enable() {
    NativeLibrary.load();
    NativeProcess.setEnabled(true);
  }

  /** Returns whether later sessions compile. */
  public static boolean isEnabled() {
    NativeLibrary.load();
    return NativeProcess.isEnabled();
  }

  /**
   * Keeps operators, as in "Conv,Gemm", off the back end of later sessions. They fall back from an
   * accelerator to the JIT, and from the JIT to the interpreter. The empty text allows all again.
   */
  public static void setDisabledOps(String types) {
    NativeLibrary.load();
    NativeProcess.setDisabledOps(types.getBytes(UTF_8));
  }

  /** Returns the operators that are disabled, with commas between them. */
  public static String getDisabledOps() {
    NativeLibrary.load();
    return new MessageReader(NativeProcess.getDisabledOps()).text();
  }

  /** Forgets the settings above, so that the environment decides again. */
  public static void resetSettings() {
    NativeLibrary.load();
    NativeProcess.resetSettings();
  }

  /** Returns this machine's cores and devices, which are looked for once. */
  public static SystemMetadata systemMetadata() {
    NativeLibrary.load();
    return new SystemMetadata(new MessageReader(NativeProcess.systemMetadata()));
  }

  /** Sets the least level that is logged, in place of {@code ONNXJIT_LOG_LEVEL}. */
  public static void setLogLevel(System.Logger.Level level) {
    NativeLibrary.load();
    NativeProcess.setLogLevel(NativeProcess.numberOf(level));
  }
}
