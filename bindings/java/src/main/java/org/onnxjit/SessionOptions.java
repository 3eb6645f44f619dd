package org.onnxjit;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/**
 * How a model is loaded: the defaults, as the {@code ONNXJIT_*} environment variables and then
 * these calls, in their order, change them. A bad option is reported when a session is made with
 * it.
 */
public final class SessionOptions {
  /** Names and values by turns. The empty name stands for flags. */
  private final List<String> settings = new ArrayList<>();

  /** Makes options that change nothing. */
  public SessionOptions() {}

  /** Sets the option that the command line calls {@code --name}. */
  public SessionOptions set(String name, String value) {
    settings.addAll(List.of(name, value));
    return this;
  }

  /** Sets options from a command line's worth of text: {@code "--threads=2 --no-cache"}. */
  public SessionOptions flags(String flags) {
    return set("", flags);
  }

  /** Chooses "cpu", the compiler and the default, "interpreter", "opencl" or "auto". */
  public SessionOptions backend(String name) {
    return set("backend", name);
  }

  /** Sets one run's share of the process's threads; by default it is all usable cores. */
  public SessionOptions threads(int count) {
    return set("threads", Integer.toString(count));
  }

  /** Sets whether compiled code is kept on disk and looked for there; by default it is. */
  public SessionOptions cache(boolean enabled) {
    return set("cache", Boolean.toString(enabled));
  }

  /** Sets where compiled code is kept. */
  public SessionOptions cacheDir(Path folder) {
    return set("cache-dir", folder.toString());
  }

  /** Fixes the size of every axis that the model calls {@code name}. */
  public SessionOptions dim(String name, long size) {
    return set("dim", name + ":" + size);
  }

  /** Fixes the shape of an input; -1 leaves an axis as it is. */
  public SessionOptions shape(String input, long... sizes) {
    StringJoiner text = new StringJoiner("x", input + ":", "");
    for (long size : sizes) {
      text.add(Long.toString(size));
    }
    return set("shape", text.toString());
  }

  byte[] message() {
    MessageWriter out = new MessageWriter();
    out.texts(settings);
    return out.bytes();
  }

  @Override
  public String toString() {
    StringJoiner text = new StringJoiner(", ", "SessionOptions[", "]");
    for (int i = 0; i < settings.size(); i += 2) {
      text.add((settings.get(i).isEmpty() ? "" : settings.get(i) + "=") + settings.get(i + 1));
    }
    return text.toString();
  }
}
