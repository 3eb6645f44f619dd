package org.onnxjit;

import java.util.List;

/** Something that runs kernels. */
public final class Device {
  private final String name;
  private final String kind;
  private final String backend;
  private final String driver;
  private final long memory;
  private final List<String> features;

  Device(MessageReader in) {
    name = in.text();
    kind = in.text();
    backend = in.text();
    driver = in.text();
    memory = in.integer();
    features = in.list(MessageReader::text);
  }

  /** Returns what its maker calls it. */
  public String name() {
    return name;
  }

  /** Returns "cpu", "gpu" or "accelerator". */
  public String kind() {
    return kind;
  }

  /** Returns the back end that drives it: "CPU" or "OPENCL". */
  public String backend() {
    return backend;
  }

  /** Returns the name and version of its driver. */
  public String driver() {
    return driver;
  }

  /** Returns its memory in bytes. */
  public long memory() {
    return memory;
  }

  /** Returns its instruction sets, or its OpenCL extensions. */
  public List<String> features() {
    return features;
  }

  @Override
  public String toString() {
    return name + " (" + kind + ", " + backend + ")";
  }
}
