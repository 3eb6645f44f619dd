package org.onnxjit;

import java.lang.reflect.Array;
import java.util.LinkedHashMap;
import java.util.Map;

/** A map, held as a vector of keys and a vector of values. */
public final class MapValue extends Value {
  private final Tensor keys;
  private final Tensor values;

  private MapValue(Tensor keys, Tensor values) {
    this.keys = keys;
    this.values = values;
  }

  /** Returns the map from each of {@code keys} to the one of {@code values} in its place. */
  public static MapValue of(Tensor keys, Tensor values) {
    if (keys.size() != values.size()) {
      throw new InvalidInputException(
          "a map needs one value for each key, but got " + keys + " and " + values);
    }
    return new MapValue(keys, values);
  }

  /** Returns the keys. */
  public Tensor keys() {
    return keys;
  }

  /** Returns the values, in the order of the keys. */
  public Tensor values() {
    return values;
  }

  /** Returns a copy whose keys and values are boxed: {@code Long}, {@code Float}, and so on. */
  public Map<Object, Object> toMap() {
    Map<Object, Object> map = new LinkedHashMap<>();
    Object keyArray = keys.array();
    Object valueArray = values.array();
    for (int i = 0; i < keys.size(); i++) {
      map.put(Array.get(keyArray, i), Array.get(valueArray, i));
    }
    return map;
  }

  @Override
  public Kind kind() {
    return Kind.MAP;
  }

  @Override
  void writeContent(MessageWriter out) {
    keys.writeContent(out);
    values.writeContent(out);
  }

  @Override
  public String toString() {
    return "a map from " + keys.type() + " to " + values.type();
  }
}
