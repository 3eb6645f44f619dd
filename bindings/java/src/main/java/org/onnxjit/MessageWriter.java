package org.onnxjit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Collection;

/** Writes a message to the native side. {@code native/message.h} describes the form. */
final class MessageWriter {
  private ByteBuffer bytes = allocate(128);
  private Object[] attachments = new Object[2];
  private int attached;

  void integer(long value) {
    reserve(Long.BYTES).putLong(value);
  }

  void real(double value) {
    integer(Double.doubleToRawLongBits(value));
  }

  void flag(boolean value) {
    integer(value ? 1 : 0);
  }

  void integers(long[] values) {
    integer(values.length);
    for (long value : values) {
      integer(value);
    }
  }

  void text(String text) {
    byte[] encoded = text.getBytes(UTF_8);
    integer(encoded.length);
    reserve(encoded.length).put(encoded);
  }

  void texts(Collection<String> texts) {
    Object[] snapshot = texts.toArray();
    integer(snapshot.length);
    for (Object text : snapshot) {
      text((String) text);
    }
  }

  void attach(Object attachment) {
    if (attached == attachments.length) {
      attachments = Arrays.copyOf(attachments, 2 * attached);
    }
    attachments[attached++] = attachment;
  }

  /** Returns the message, which may be followed by unused bytes. */
  byte[] bytes() {
    return bytes.array();
  }

  Object[] attachments() {
    return attachments;
  }

  private ByteBuffer reserve(int count) {
    if (bytes.remaining() < count) {
      int needed = Math.addExact(bytes.position(), count);
      bytes = allocate(Math.max(needed, 2 * bytes.capacity())).put(bytes.flip());
    }
    return bytes;
  }

  private static ByteBuffer allocate(int capacity) {
    return ByteBuffer.allocate(capacity).order(ByteOrder.nativeOrder());
  }
}
