package org.onnxjit;

import java.util.List;

/** This machine's cores and devices. */
public final class SystemMetadata {
  private final int numHosts;
  private final int numCores;
  private final int numOfCoresPerHost;
  private final List<Device> devices;

  SystemMetadata(MessageReader in) {
    numHosts = in.count();
    numCores = in.count();
    numOfCoresPerHost = in.count();
    devices = in.list(Device::new);
  }

  /** Returns 1: a session runs on one machine. */
  public int numHosts() {
    return numHosts;
  }

  /** Returns the cores that are usable under the affinity mask and the cgroup's quota. */
  public int numCores() {
    return numCores;
  }

  /** Returns the same as {@link #numCores}. */
  public int numOfCoresPerHost() {
    return numOfCoresPerHost;
  }

  /** Returns the host's CPU, and then OpenCL's devices. */
  public List<Device> devices() {
    return devices;
  }

  @Override
  public String toString() {
    return numCores + " cores, " + devices;
  }
}
