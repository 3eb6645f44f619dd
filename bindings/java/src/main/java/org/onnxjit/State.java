package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;

/**
 * Values that pass from the outputs of one run to the inputs of the next: a decoder's keys and
 * values, which then grow in place, or a recurrent network's memory.
 *
 * <pre>{@code
 * try (State state = session.createState(Map.of("hn", "h0"))) {
 *   RunOptions streaming = RunOptions.DEFAULT.withState(state);
 *   Outputs outputs = session.run(Map.of("x", chunk), streaming);
 * }
 * }</pre>
 *
 * <p>A tied input starts as zeros, unless a run feeds it by name. A run that fails leaves the state
 * as it was. A state serves one caller at a time, and refuses a second.
 */
public final class State implements AutoCloseable {
  final Handle handle;
  final List<String> outputNames;
  private final List<Port> inputs;
  private final List<Port> outputs;

  State(long address) {
    handle = new Handle("state", address, Native::freeState);
    MessageReader in = new MessageReader(handle.use(Native::describeState));
    inputs = in.list(Port::new);
    outputs = in.list(Port::new);
    outputNames = Port.namesOf(outputs);
  }

  /** Returns the inputs that a run with this state takes: those that are not tied. */
  public List<Port> inputs() {
    return inputs;
  }

  /** Returns the outputs that a run with this state returns: those that are not tied. */
  public List<Port> outputs() {
    return outputs;
  }

  /** Returns a copy of what it holds for a tied input; {@link Value#NONE} before the first run. */
  public Value value(String input) {
    byte[] name = input.getBytes(UTF_8);
    return Value.read(new MessageReader(handle.use(state -> Native.stateValue(state, name))));
  }

  /** Forgets all that runs have left. */
  public void reset() {
    handle.use(Native::resetState);
  }

  /** Frees the values. Closing twice is fine, and a state that is lost is closed in time. */
  @Override
  public void close() {
    handle.close();
  }

  @Override
  public String toString() {
    return String.format("State[inputs=%s, outputs=%s]", inputs, outputs);
  }
}
