package org.onnxjit;

import java.util.AbstractList;
import java.util.List;
import java.util.RandomAccess;

/** A run's outputs, by position or name. They outlive their session, and need no closing. */
public final class Outputs extends AbstractList<Value> implements RandomAccess {
  private final List<String> names;
  private final Value[] values;

  Outputs(List<String> names, Value[] values) {
    this.names = names;
    this.values = values;
  }

  /** Returns the outputs' names, in their order. */
  public List<String> names() {
    return names;
  }

  @Override
  public int size() {
    return values.length;
  }

  @Override
  public Value get(int position) {
    return values[position];
  }

  /** Returns the output {@code name}. */
  public Value get(String name) {
    return values[positionOf(name)];
  }

  /** Returns the output at {@code position}, which must be a tensor. */
  public Tensor tensor(int position) {
    if (!(values[position] instanceof Tensor)) {
      throw new InvalidInputException(
          "output '" + names.get(position) + "' is " + values[position] + ", not a tensor");
    }
    return (Tensor) values[position];
  }

  /** Returns the output {@code name}, which must be a tensor. */
  public Tensor tensor(String name) {
    return tensor(positionOf(name));
  }

  private int positionOf(String name) {
    int position = names.indexOf(name);
    if (position < 0) {
      throw new InvalidInputException("the run has no output '" + name + "': it has " + names);
    }
    return position;
  }
}
