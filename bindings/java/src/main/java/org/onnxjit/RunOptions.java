package org.onnxjit;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;

/** How a run differs from the usual. It cannot be changed: each method returns a new one. */
public final class RunOptions {
  /** All the outputs, on the heap, with no limit on time. */
  public static final RunOptions DEFAULT = new RunOptions(null, Map.of(), null, null, null, null);

  final List<String> outputs;
  final Map<String, Tensor> destinations;
  final Duration timeout;
  final CancelToken cancelToken;
  final Consumer<Step> stepListener;
  final State state;

  private RunOptions(
      List<String> outputs,
      Map<String, Tensor> destinations,
      Duration timeout,
      CancelToken cancelToken,
      Consumer<Step> stepListener,
      State state) {
    this.outputs = outputs;
    this.destinations = destinations;
    this.timeout = timeout;
    this.cancelToken = cancelToken;
    this.stepListener = stepListener;
    this.state = state;
  }

  /** Asks for these outputs alone, in this order. */
  public RunOptions withOutputs(String... names) {
    return new RunOptions(List.of(names), destinations, timeout, cancelToken, stepListener, state);
  }

  /** Has an output written straight into a tensor of its type and shape in a direct buffer. */
  public RunOptions withDestination(String output, Tensor tensor) {
    if (tensor.buffer().map(ByteBuffer::isReadOnly).orElse(true)) {
      throw new InvalidInputException(
          "the destination of output '" + output + "' must lie in a writable direct buffer");
    }
    Map<String, Tensor> more = new HashMap<>(destinations);
    more.put(output, tensor);
    return new RunOptions(outputs, Map.copyOf(more), timeout, cancelToken, stepListener, state);
  }

  /** Gives a run up with a {@link CancelledException} when it has taken this long. */
  public RunOptions withTimeout(Duration limit) {
    Objects.requireNonNull(limit);
    return new RunOptions(outputs, destinations, limit, cancelToken, stepListener, state);
  }

  /** Gives a run up with a {@link CancelledException} when {@code token} is cancelled. */
  public RunOptions withCancelToken(CancelToken token) {
    Objects.requireNonNull(token);
    return new RunOptions(outputs, destinations, timeout, token, stepListener, state);
  }

  /** Has a run time its steps, and show each of them to {@code listener} afterwards. */
  public RunOptions withStepListener(Consumer<Step> listener) {
    Objects.requireNonNull(listener);
    return new RunOptions(outputs, destinations, timeout, cancelToken, listener, state);
  }

  /** Has {@code kept} supply its tied inputs and take its tied outputs, if the run succeeds. */
  public RunOptions withState(State kept) {
    Objects.requireNonNull(kept);
    return new RunOptions(outputs, destinations, timeout, cancelToken, stepListener, kept);
  }

  /** Writes what follows the inputs in a request for the outputs {@code wanted}. */
  void write(MessageWriter out, List<String> wanted) {
    out.flag(outputs != null);
    if (outputs != null) {
      out.texts(outputs);
    }
    out.flag(!destinations.isEmpty());
    if (!destinations.isEmpty()) {
      writeDestinations(out, wanted);
    }
    out.real(timeoutSeconds());
    out.flag(stepListener != null);
  }

  private void writeDestinations(MessageWriter out, List<String> wanted) {
    for (String name : destinations.keySet()) {
      if (!wanted.contains(name)) {
        throw new InvalidInputException(
            "'" + name + "' has a destination, but is no wanted output");
      }
    }
    for (String name : wanted) {
      Value destination = destinations.get(name);
      (destination == null ? Value.NONE : destination).write(out);
    }
  }

  /** The C interface reads zero as no limit, and anything less as no time. */
  private double timeoutSeconds() {
    if (timeout == null) {
      return 0;
    }
    return timeout.isZero() ? -1 : timeout.getSeconds() + timeout.getNano() * 1e-9;
  }

  @Override
  public String toString() {
    return String.format(
        "RunOptions[outputs=%s, destinations=%s, timeout=%s]", outputs, destinations, timeout);
  }
}
