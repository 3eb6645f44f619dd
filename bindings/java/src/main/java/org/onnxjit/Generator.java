package org.onnxjit;

import java.util.Arrays;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;

/**
 * One conversation with a language model, in token ids.
 *
 * <pre>{@code
 * try (Generator generator = new Generator(session)) {
 *   generator.generate(prompt, new Generation().maxTokens(100)).forEach(System.out::println);
 * }
 * }</pre>
 *
 * <p>It serves one caller at a time. The generators of one session that are decoding at the same
 * time share their steps. Interrupting a thread cancels its wait for a token.
 */
public final class Generator implements AutoCloseable {
  private final Handle handle;
  private volatile Object latest;

  /**
   * Makes a generator, which may outlive the session.
   *
   * @throws UnsupportedException if the model is no decoder
   */
  public Generator(ExecutionSession session) {
    this(session.handle.use(Native::createGenerator));
  }

  private Generator(long address) {
    handle = new Handle("generator", address, Native::freeGenerator);
  }

  /**
   * Makes {@code prompt} the whole text, and streams the tokens that follow it, each as soon as it
   * is known. What the prompt shares with the text so far is not computed again, and an empty one
   * stands for that text. An earlier stream ends.
   */
  public IntStream generate(int[] prompt, Generation how) {
    MessageWriter request = withTokens(prompt);
    how.write(request);
    handle.use(generator -> Native.startGenerator(generator, request.bytes()));
    latest = request;
    CancelToken token = how.cancelToken;
    Spliterator.OfInt tokens =
        new Spliterators.AbstractIntSpliterator(Long.MAX_VALUE, Spliterator.ORDERED) {
          @Override
          public boolean tryAdvance(IntConsumer action) {
            int id = latest == request ? next(token) : -1;
            if (id >= 0) {
              action.accept(id);
            }
            return id >= 0;
          }
        };
    return StreamSupport.intStream(tokens, false);
  }

  private int next(CancelToken token) {
    if (Native.shouldStop(token)) {
      throw new CancelledException("the generation was cancelled");
    }
    return handle.use(generator -> Native.nextToken(generator, token));
  }

  /** Ends the generation, and keeps at most {@code length} tokens of the text. */
  public void rewind(int length) {
    if (length < 0) {
      throw new InvalidInputException("cannot rewind to " + length + " tokens");
    }
    handle.use(generator -> Native.rewindGenerator(generator, length));
  }

  /** Returns the prompt, and the tokens that were streamed since. */
  public int[] tokens() {
    long[] tokens = new MessageReader(handle.use(Native::generatorTokens)).integers();
    return Arrays.stream(tokens).mapToInt(Math::toIntExact).toArray();
  }

  /** Makes {@code text} the whole text, and returns the logits of its last positions. */
  public Tensor logits(int[] text, int positions) {
    MessageWriter request = withTokens(text);
    request.integer(positions);
    Object[] reply = handle.use(generator -> Native.generatorLogits(generator, request.bytes()));
    return (Tensor) Value.read(new MessageReader(reply));
  }

  /** Returns an independent generator with the same tokens, and a copy of their KV cache. */
  public Generator copy() {
    return new Generator(handle.<Long>use(Native::copyGenerator));
  }

  /** Returns what the latest generation has done so far. */
  public GenerationStats stats() {
    return new GenerationStats(new MessageReader(handle.use(Native::generatorStats)));
  }

  /** Frees the KV cache. Closing twice is fine, and a generator that is lost is closed in time. */
  @Override
  public void close() {
    handle.close();
  }

  private static MessageWriter withTokens(int[] tokens) {
    MessageWriter request = new MessageWriter();
    request.integers(Arrays.stream(tokens).asLongStream().toArray());
    return request;
  }
}
