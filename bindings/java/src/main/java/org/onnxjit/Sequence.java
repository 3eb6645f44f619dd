package org.onnxjit;

import java.util.List;

/** A list of tensors, or of maps. */
public final class Sequence extends Value {
  private final List<Value> items;

  private Sequence(List<Value> items) {
    this.items = items;
  }

  /** Returns a sequence of {@code items}. */
  public static Sequence of(List<? extends Value> items) {
    return new Sequence(List.copyOf(items));
  }

  /** Returns the items, which cannot be changed. */
  public List<Value> items() {
    return items;
  }

  @Override
  public Kind kind() {
    return Kind.SEQUENCE;
  }

  @Override
  void writeContent(MessageWriter out) {
    out.integer(items.size());
    for (Value item : items) {
      item.write(out);
    }
  }

  @Override
  public String toString() {
    return "a sequence of " + items.size();
  }
}
