package org.onnxjit;

import java.util.Map;

/** A snapshot of what a session has done. */
public final class Stats {
  private final boolean cacheHit;
  private final long kernelsCompiled;
  private final long variants;
  private final long weightBytes;
  private final long workspaceBytes;
  private final long flops;
  private final Map<String, Double> loadSeconds;
  private final long runs;
  private final long errors;
  private final long runsInFlight;
  private final double runSeconds;
  private final long runsQueued;

  Stats(MessageReader in, long runsQueued) {
    cacheHit = in.flag();
    kernelsCompiled = in.integer();
    variants = in.integer();
    weightBytes = in.integer();
    workspaceBytes = in.integer();
    flops = in.integer();
    loadSeconds = in.map(MessageReader::real);
    runs = in.integer();
    errors = in.integer();
    runsInFlight = in.integer();
    runSeconds = in.real();
    this.runsQueued = runsQueued;
  }

  /** Returns whether the model came compiled from the disk cache. */
  public boolean cacheHit() {
    return cacheHit;
  }

  /** Returns the kernels that this session has compiled so far. */
  public long kernelsCompiled() {
    return kernelsCompiled;
  }

  /** Returns the programs made after load. */
  public long variants() {
    return variants;
  }

  /** Returns the size of the packed weights. */
  public long weightBytes() {
    return weightBytes;
  }

  /** Returns the size of the latest run's workspace. */
  public long workspaceBytes() {
    return workspaceBytes;
  }

  /** Returns the operations of the latest run's matrix products and convolutions. */
  public long flops() {
    return flops;
  }

  /** Returns the time that loading took, by phase and in order. */
  public Map<String, Double> loadSeconds() {
    return loadSeconds;
  }

  /** Returns the runs that have ended, well or not. */
  public long runs() {
    return runs;
  }

  /** Returns those of them that failed or were cancelled. */
  public long errors() {
    return errors;
  }

  /** Returns the runs that are under way. */
  public long runsInFlight() {
    return runsInFlight;
  }

  /** Returns the asynchronous runs that wait for their turn. */
  public long runsQueued() {
    return runsQueued;
  }

  /** Returns the sum of the times of the runs that have ended, without their waits. */
  public double runSeconds() {
    return runSeconds;
  }

  @Override
  public String toString() {
    return String.format(
        "Stats[cacheHit=%s, kernelsCompiled=%s, variants=%s, weightBytes=%s,"
            + " workspaceBytes=%s, flops=%s, loadSeconds=%s, runs=%s, errors=%s,"
            + " runsInFlight=%s, runsQueued=%s, runSeconds=%s]",
        cacheHit,
        kernelsCompiled,
        variants,
        weightBytes,
        workspaceBytes,
        flops,
        loadSeconds,
        runs,
        errors,
        runsInFlight,
        runsQueued,
        runSeconds);
  }
}
