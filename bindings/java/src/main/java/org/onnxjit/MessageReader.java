package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Reads a message from the native side. {@code native/message.h} describes the form. */
final class MessageReader {
  private final ByteBuffer bytes;
  private final Object[] parts;
  private int nextPart = 1;

  /** Takes the message's bytes, followed by its attachments. */
  MessageReader(Object[] parts) {
    this.bytes = ByteBuffer.wrap((byte[]) parts[0]).order(ByteOrder.nativeOrder());
    this.parts = parts;
  }

  long integer() {
    return bytes.getLong();
  }

  int count() {
    return Math.toIntExact(integer());
  }

  double real() {
    return bytes.getDouble();
  }

  boolean flag() {
    return integer() != 0;
  }

  long[] integers() {
    long[] values = new long[count()];
    for (int i = 0; i < values.length; i++) {
      values[i] = integer();
    }
    return values;
  }

  String text() {
    int length = count();
    int start = bytes.position();
    bytes.position(start + length);
    return new String(bytes.array(), start, length, UTF_8);
  }

  <T> List<T> list(Function<MessageReader, T> item) {
    int count = count();
    List<T> items = new ArrayList<>(count);
    while (items.size() < count) {
      items.add(item.apply(this));
    }
    return Collections.unmodifiableList(items);
  }

  <T> Map<String, T> map(Function<MessageReader, T> value) {
    Map<String, T> map = new LinkedHashMap<>();
    for (int left = count(); left > 0; left--) {
      map.put(text(), value.apply(this));
    }
    return Collections.unmodifiableMap(map);
  }

  Object attachment() {
    return parts[nextPart++];
  }
}
