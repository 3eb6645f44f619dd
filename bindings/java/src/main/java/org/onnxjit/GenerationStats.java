package org.onnxjit;

/** A snapshot of a generator's latest generation. */
public final class GenerationStats {
  /** Why a generation has ended. */
  public enum Finish {
    NOT_YET,
    STOP_TOKEN,
    LENGTH,
    STOPPED
  }

  private final Finish finish;
  private final long promptTokens;
  private final long reusedTokens;
  private final long generatedTokens;
  private final long draftedTokens;
  private final long acceptedTokens;
  private final long steps;
  private final long largestBatch;
  private final double promptSeconds;
  private final double decodeSeconds;

  GenerationStats(MessageReader in) {
    finish = Finish.values()[in.count()];
    promptTokens = in.integer();
    reusedTokens = in.integer();
    generatedTokens = in.integer();
    draftedTokens = in.integer();
    acceptedTokens = in.integer();
    steps = in.integer();
    largestBatch = in.integer();
    promptSeconds = in.real();
    decodeSeconds = in.real();
  }

  /** Returns why it has ended, if it has. */
  public Finish finish() {
    return finish;
  }

  /** Returns the number of tokens in the prompt. */
  public long promptTokens() {
    return promptTokens;
  }

  /** Returns how many of those were in the KV cache already. */
  public long reusedTokens() {
    return reusedTokens;
  }

  /** Returns the number of tokens that were given. */
  public long generatedTokens() {
    return generatedTokens;
  }

  /** Returns the number of tokens that speculation guessed. */
  public long draftedTokens() {
    return draftedTokens;
  }

  /** Returns how many of those were right. */
  public long acceptedTokens() {
    return acceptedTokens;
  }

  /** Returns the number of runs of the model. */
  public long steps() {
    return steps;
  }

  /** Returns the most generators that shared one of those. */
  public long largestBatch() {
    return largestBatch;
  }

  /** Returns the time of the steps up to the first token. */
  public double promptSeconds() {
    return promptSeconds;
  }

  /** Returns the time of the later steps. */
  public double decodeSeconds() {
    return decodeSeconds;
  }
}
