package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongFunction;

/**
 * An ONNX model, compiled for this machine. Any number of threads may run it at once.
 *
 * <pre>{@code
 * try (ExecutionSession session = new ExecutionSession(Path.of("digits.onnx"))) {
 *   Outputs outputs = session.run(Map.of("pixels", Tensor.of(pixels, 1, 1, 8, 8)));
 *   float[] probabilities = outputs.tensor(0).floats();
 * }
 * }</pre>
 *
 * <p>Loading throws {@link InvalidModelException} or {@link UnsupportedException}, and running
 * {@link InvalidInputException}, {@link RunException} or {@link CancelledException}. Interrupting a
 * thread cancels its run, and leaves its interrupt status set.
 */
public final class ExecutionSession implements AutoCloseable {
  final Handle handle;
  private final List<Port> inputs;
  private final List<Port> outputs;
  private final List<Port> overridable;
  private final Metadata metadata;
  private final String backend;
  private final int threads;
  private final List<String> outputNames;
  private final RunQueue queue;

  /** Loads the model in a file, with the default options. */
  public ExecutionSession(Path model) {
    this(model, new SessionOptions());
  }

  /** Loads the model in a file. */
  public ExecutionSession(Path model, SessionOptions options) {
    this(model.toFile().getPath().getBytes(UTF_8), true, options);
  }

  /** Loads a model from its bytes, with the default options. */
  public ExecutionSession(byte[] model) {
    this(model, new SessionOptions());
  }

  /** Loads a model from its bytes, which it does not keep. */
  public ExecutionSession(byte[] model, SessionOptions options) {
    this(Objects.requireNonNull(model), false, options);
  }

  private ExecutionSession(byte[] model, boolean isPath, SessionOptions options) {
    NativeLibrary.load();
    handle = new Handle("session", Native.load(model, isPath, options.message()), Native::free);

    MessageReader in = ask(Native::describe);
    inputs = in.list(Port::new);
    outputs = in.list(Port::new);
    overridable = in.list(Port::new);
    metadata = new Metadata(in);
    backend = in.text();
    threads = in.count();
    outputNames = Port.namesOf(outputs);
    queue = new RunQueue(handle.use(Native::queueLimit));
  }

  /** Runs the model on inputs in the order of {@link #inputs}. */
  public Outputs run(Value... inputs) {
    return run(Arrays.asList(inputs), RunOptions.DEFAULT);
  }

  /** Runs the model on inputs in the order of {@link #inputs}. */
  public Outputs run(List<? extends Value> inputs, RunOptions options) {
    MessageWriter request = new MessageWriter();
    request.flag(false);
    Object[] values = inputs.toArray();
    request.integer(values.length);
    for (Object value : values) {
      ((Value) value).write(request);
    }
    return send(request, options);
  }

  /** Runs the model on named inputs, which may leave out optional ones and add overridable ones. */
  public Outputs run(Map<String, ? extends Value> inputs) {
    return run(inputs, RunOptions.DEFAULT);
  }

  /** Runs the model on named inputs, which may leave out optional ones and add overridable ones. */
  public Outputs run(Map<String, ? extends Value> inputs, RunOptions options) {
    MessageWriter request = new MessageWriter();
    request.flag(true);
    List<Map.Entry<String, ? extends Value>> entries = new ArrayList<>(inputs.entrySet());
    request.integer(entries.size());
    for (Map.Entry<String, ? extends Value> entry : entries) {
      request.text(entry.getKey());
      entry.getValue().write(request);
    }
    return send(request, options);
  }

  /** Queues a run on inputs in the order of {@link #inputs}. */
  public CompletableFuture<Outputs> runAsync(Value... inputs) {
    return runAsync(Arrays.asList(inputs), RunOptions.DEFAULT);
  }

  /**
   * Queues a run on inputs in the order of {@link #inputs}. Cancelling the future stops the run,
   * and a timeout includes the wait. The future fails with {@link OverloadedException} if the
   * session already has {@code max-queued-runs} such runs that have not ended.
   */
  public CompletableFuture<Outputs> runAsync(List<? extends Value> inputs, RunOptions options) {
    List<Value> values = List.copyOf(inputs);
    return queue.submit(chosen -> run(values, chosen), options);
  }

  /** Queues a run on named inputs. */
  public CompletableFuture<Outputs> runAsync(Map<String, ? extends Value> inputs) {
    return runAsync(inputs, RunOptions.DEFAULT);
  }

  /** Queues a run on named inputs, as {@link #runAsync(List, RunOptions)} does. */
  public CompletableFuture<Outputs> runAsync(
      Map<String, ? extends Value> inputs, RunOptions options) {
    Map<String, Value> values = new LinkedHashMap<>(inputs);
    return queue.submit(chosen -> run(values, chosen), options);
  }

  /**
   * Makes a state that passes outputs on to inputs, from one run to the next.
   *
   * @param ties an input's name for each output's. A {@code *} in both stands for the same text:
   *     {@code Map.of("present.*", "past_key_values.*")}
   */
  public State createState(Map<String, String> ties) {
    List<String> names = new ArrayList<>();
    ties.forEach((output, input) -> names.addAll(List.of(output, input)));
    MessageWriter request = new MessageWriter();
    request.texts(names);
    return new State(handle.use(session -> Native.createState(session, request.bytes())));
  }

  /** Returns the inputs, in the order in which {@link #run(Value...)} takes them. */
  public List<Port> inputs() {
    return inputs;
  }

  /** Returns the outputs, in the order in which a run returns them. */
  public List<Port> outputs() {
    return outputs;
  }

  /** Returns the initialisers that are also inputs: constants, unless a run feeds them by name. */
  public List<Port> overridable() {
    return overridable;
  }

  /** Returns what the model says of itself. */
  public Metadata metadata() {
    return metadata;
  }

  /** Returns the name of the back end that runs the model. */
  public String backend() {
    return backend;
  }

  /** Returns where each node runs that has work left after import, in the order of the graph. */
  public List<PlacedNode> placement() {
    return ask(NativeProcess::placement).list(PlacedNode::new);
  }

  /** Returns the most threads that one run uses. */
  public int threads() {
    return threads;
  }

  /** Returns what the session has done so far. */
  public Stats stats() {
    return new Stats(ask(Native::stats), queue.waiting());
  }

  /** Frees the workspace that is kept for later runs, and returns its size in bytes. */
  public long trim() {
    return handle.use(Native::trim);
  }

  /**
   * Frees the model once the runs that are under way have ended; later ones throw {@link
   * IllegalStateException}. Closing twice is fine, and a session that is lost is closed in time.
   */
  @Override
  public void close() {
    handle.close();
  }

  @Override
  public String toString() {
    return "ExecutionSession " + inputs + " -> " + outputs + " on " + backend;
  }

  private Outputs send(MessageWriter request, RunOptions options) {
    State state = options.state;
    List<String> all = state == null ? outputNames : state.outputNames;
    List<String> wanted = options.outputs == null ? all : options.outputs;
    options.write(request, wanted);
    CancelToken token = options.cancelToken;
    if (Native.shouldStop(token)) {
      throw new CancelledException("the run was cancelled before it began");
    }
    MessageReader in =
        state == null
            ? call(0, request, token)
            : state.handle.use(address -> call(address, request, token));

    while (in.flag()) {
      options.stepListener.accept(new Step(in));
    }
    Value[] values = new Value[wanted.size()];
    for (int i = 0; i < values.length; i++) {
      Tensor destination = options.destinations.get(wanted.get(i));
      values[i] = destination == null ? Value.read(in) : destination;
    }
    return new Outputs(wanted, values);
  }

  private MessageReader call(long state, MessageWriter request, CancelToken token) {
    return ask(
        session -> Native.run(session, state, request.bytes(), request.attachments(), token));
  }

  private MessageReader ask(LongFunction<Object[]> question) {
    return new MessageReader(handle.use(question));
  }
}
