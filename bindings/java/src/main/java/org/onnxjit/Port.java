package org.onnxjit;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** An input or output of a model. For a sequence, the types and shape are its elements'. */
public final class Port {
  private final String name;
  private final String description;
  private final Value.Kind kind;
  private final boolean optional;
  private final DataType type;
  private final DataType keyType;
  private final long[] shape;
  private final List<String> dimNames;

  Port(MessageReader in) {
    name = in.text();
    description = in.text();
    kind = Value.Kind.fromNumber(in.count());
    optional = in.flag();
    type = DataType.fromNumber(in.count());
    keyType = DataType.fromNumber(in.count());
    shape = in.flag() ? in.integers() : null;
    dimNames = in.list(MessageReader::text);
  }

  static List<String> namesOf(List<Port> ports) {
    List<String> names = new ArrayList<>();
    for (Port port : ports) {
      names.add(port.name);
    }
    return List.copyOf(names);
  }

  /** Returns the name. */
  public String name() {
    return name;
  }

  /** Returns whether it is a tensor, a sequence or a map. */
  public Value.Kind kind() {
    return kind;
  }

  /** Returns whether it may be {@link Value#NONE}. */
  public boolean optional() {
    return optional;
  }

  /** Returns the element type; for a map, that of its values. */
  public DataType type() {
    return type;
  }

  /** Returns for each axis the name of its dynamic size, or else "". */
  public List<String> dimNames() {
    return dimNames;
  }

  /** Returns the type of the keys of a map, or of a sequence of maps. */
  public Optional<DataType> keyType() {
    return Optional.ofNullable(keyType);
  }

  /** Returns the sizes, with -1 for a dynamic one; empty if the rank is not known. */
  public Optional<long[]> shape() {
    return Optional.ofNullable(shape).map(long[]::clone);
  }

  /** Returns "pixels: float32[batch, 1, 8, 8]". */
  @Override
  public String toString() {
    return name + ": " + description;
  }
}
