package org.onnxjit;

import java.util.List;

/** What one step of a run did. */
public final class Step {
  private final String name;
  private final List<String> nodes;
  private final String result;
  private final double startSeconds;
  private final double seconds;
  private final long flops;
  private final long bytes;

  Step(MessageReader in) {
    name = in.text();
    nodes = in.list(MessageReader::text);
    result = in.text();
    startSeconds = in.real();
    seconds = in.real();
    flops = in.integer();
    bytes = in.integer();
  }

  /** Returns the kernel's symbol, or the routine. */
  public String name() {
    return name;
  }

  /** Returns the ONNX nodes behind it. */
  public List<String> nodes() {
    return nodes;
  }

  /** Returns the type and shape of what it wrote. */
  public String result() {
    return result;
  }

  /** Returns when it began, since the run began. */
  public double startSeconds() {
    return startSeconds;
  }

  /** Returns how long it took. */
  public double seconds() {
    return seconds;
  }

  /** Returns the operations of its matrix products and convolutions. */
  public long flops() {
    return flops;
  }

  /** Returns the size of all the buffers that it reads and writes. */
  public long bytes() {
    return bytes;
  }

  @Override
  public String toString() {
    return String.format(
        "Step[name=%s, nodes=%s, result=%s, startSeconds=%s, seconds=%s, flops=%s," + " bytes=%s]",
        name, nodes, result, startSeconds, seconds, flops, bytes);
  }
}
