package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Times the plans of a model's steps, and stores the fastest in the cache. Every later session of
 * the model with the same options uses them. An instance says what tuning has done so far.
 */
public final class Tuning {
  private final long candidates;
  private final long tried;
  private final long rejected;
  private final long changed;
  private final double secondsBefore;
  private final double secondsAfter;

  Tuning(long candidates, long tried, long rejected, long changed, double before, double after) {
    this.candidates = candidates;
    this.tried = tried;
    this.rejected = rejected;
    this.changed = changed;
    this.secondsBefore = before;
    this.secondsAfter = after;
  }

  /** Tunes a model on some inputs, for at most a minute. */
  public static Tuning tune(
      Path model, SessionOptions options, Map<String, ? extends Value> inputs) {
    return tune(model, options, inputs, Duration.ofMinutes(1), null);
  }

  /**
   * Tunes a model on some inputs. Interrupting the thread throws {@link CancelledException}, and
   * what has been found stays stored.
   *
   * @param progress is called after each round, unless it is null
   */
  public static Tuning tune(
      Path model,
      SessionOptions options,
      Map<String, ? extends Value> inputs,
      Duration time,
      Consumer<Tuning> progress) {
    if (time.isZero() || time.isNegative()) {
      throw new InvalidInputException("the time for tuning must be above 0, but is " + time);
    }
    NativeLibrary.load();
    MessageWriter request = new MessageWriter();
    request.real(time.getSeconds() + 1e-9 * time.getNano());
    List<Map.Entry<String, ? extends Value>> entries = new ArrayList<>(inputs.entrySet());
    request.integer(entries.size());
    for (Map.Entry<String, ? extends Value> entry : entries) {
      request.text(entry.getKey());
      entry.getValue().write(request);
    }
    byte[] path = model.toFile().getPath().getBytes(UTF_8);
    return Native.tune(path, options.message(), request.bytes(), request.attachments(), progress);
  }

  /** Returns how many other plans it knows of. There may turn out to be more. */
  public long candidates() {
    return candidates;
  }

  /** Returns how many of them it has tried. */
  public long tried() {
    return tried;
  }

  /** Returns how many were dropped because the results changed. */
  public long rejected() {
    return rejected;
  }

  /** Returns in how many choices a stored plan beats the cost model's. */
  public long changed() {
    return changed;
  }

  /** Returns the time of one run without tuning. */
  public double secondsBefore() {
    return secondsBefore;
  }

  /** Returns the time of one run with the stored plans. */
  public double secondsAfter() {
    return secondsAfter;
  }

  @Override
  public String toString() {
    return "Tuning[tried "
        + tried
        + " of "
        + candidates
        + ", "
        + secondsBefore
        + " s -> "
        + secondsAfter
        + " s]";
  }
}
