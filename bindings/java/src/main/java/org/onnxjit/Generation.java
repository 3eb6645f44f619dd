package org.onnxjit;

import java.util.Arrays;

/** How a {@link Generator} continues a text. By default it takes the likeliest tokens, for ever. */
public final class Generation {
  private long maxTokens;
  private double temperature;
  private long topK;
  private double topP = 1;
  private Long seed;
  private int[] stopTokens = {};
  private long contextLength;
  private boolean speculates = true;
  CancelToken cancelToken;

  /** Sets the most tokens to add; 0 sets no limit. */
  public Generation maxTokens(long count) {
    maxTokens = count;
    return this;
  }

  /** Samples at this temperature; 0 takes the likeliest token. */
  public Generation temperature(double temperature) {
    this.temperature = temperature;
    return this;
  }

  /** Samples from so many of the likeliest tokens; 0 keeps all. */
  public Generation topK(long count) {
    topK = count;
    return this;
  }

  /** Samples from the fewest tokens that have this share of the probability. */
  public Generation topP(double share) {
    topP = share;
    return this;
  }

  /** Makes sampling repeatable. */
  public Generation seed(long seed) {
    this.seed = seed;
    return this;
  }

  /** Sets the tokens that end the text, and are not part of it. */
  public Generation stopTokens(int... tokens) {
    stopTokens = tokens.clone();
    return this;
  }

  /** Sets the most tokens that the model takes in all; to go beyond is an error. */
  public Generation contextLength(long tokens) {
    contextLength = tokens;
    return this;
  }

  /** Turns speculative decoding by prompt lookup on or off. */
  public Generation speculate(boolean speculates) {
    this.speculates = speculates;
    return this;
  }

  /** Has the generation throw a {@link CancelledException} when {@code token} is cancelled. */
  public Generation cancelToken(CancelToken token) {
    cancelToken = token;
    return this;
  }

  void write(MessageWriter out) {
    out.integer(maxTokens);
    out.real(temperature);
    out.integer(topK);
    out.real(topP);
    out.integers(Arrays.stream(stopTokens).asLongStream().toArray());
    out.integer(contextLength);
    out.flag(speculates);
    out.flag(seed != null);
    out.integer(seed == null ? 0 : seed);
  }
}
