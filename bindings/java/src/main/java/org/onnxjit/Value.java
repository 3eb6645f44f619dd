package org.onnxjit;

/**
 * An input or output: a {@link Tensor}, a {@link Sequence}, a {@link MapValue}, or {@link #NONE}.
 * Values are ordinary objects, with nothing to close.
 */
public abstract class Value {
  /** The kinds of value. */
  public enum Kind {
    NONE,
    TENSOR,
    SEQUENCE,
    MAP;

    private static final Kind[] ALL = values();

    static Kind fromNumber(int number) {
      return ALL[number];
    }
  }

  /** An empty optional. */
  public static final Value NONE = new None();

  Value() {}

  /** Returns which kind of value this is. */
  public abstract Kind kind();

  abstract void writeContent(MessageWriter out);

  final void write(MessageWriter out) {
    out.integer(kind().ordinal());
    writeContent(out);
  }

  static Value read(MessageReader in) {
    switch (Kind.fromNumber(in.count())) {
      case TENSOR:
        return Tensor.readContent(in);
      case SEQUENCE:
        return Sequence.of(in.list(Value::read));
      case MAP:
        return MapValue.of(Tensor.readContent(in), Tensor.readContent(in));
      default:
        return NONE;
    }
  }

  private static final class None extends Value {
    @Override
    public Kind kind() {
      return Kind.NONE;
    }

    @Override
    void writeContent(MessageWriter out) {}

    @Override
    public String toString() {
      return "none";
    }
  }
}
