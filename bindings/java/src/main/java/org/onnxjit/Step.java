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
  private final String plan;
  private final long tasks;

  Step(MessageReader in) {
    name = in.text();
    nodes = in.list(MessageReader::text);
    result = in.text();
    startSeconds = in.real();
    seconds = in.real();
    flops = in.integer();
    bytes = in.integer();
    plan = in.text();
    tasks = in.integer();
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

  /** Returns a kernel's algorithm, micro-kernel, tile and blocking, or how a KV cache grew. */
  public String plan() {
    return plan;
  }

  /** Returns how many parts a kernel's work had for threads to share. */
  public long tasks() {
    return tasks;
  }

  @Override
  public String toString() {
    return String.format(
        "Step[name=%s, nodes=%s, result=%s, startSeconds=%s, seconds=%s, flops=%s, bytes=%s,"
            + " plan=%s, tasks=%s]",
        name, nodes, result, startSeconds, seconds, flops, bytes, plan, tasks);
  }
}
