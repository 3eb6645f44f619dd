package org.onnxjit;

import java.nio.ByteBuffer;

/** Copies buffers into arrays. */
final class Buffers {
  private Buffers() {}

  static Object toArray(ByteBuffer buffer, Class<?> arrayClass) {
    if (arrayClass == float[].class) {
      float[] array = new float[buffer.remaining() / Float.BYTES];
      buffer.asFloatBuffer().get(array);
      return array;
    }
    if (arrayClass == double[].class) {
      double[] array = new double[buffer.remaining() / Double.BYTES];
      buffer.asDoubleBuffer().get(array);
      return array;
    }
    if (arrayClass == long[].class) {
      long[] array = new long[buffer.remaining() / Long.BYTES];
      buffer.asLongBuffer().get(array);
      return array;
    }
    if (arrayClass == int[].class) {
      int[] array = new int[buffer.remaining() / Integer.BYTES];
      buffer.asIntBuffer().get(array);
      return array;
    }
    if (arrayClass == short[].class) {
      short[] array = new short[buffer.remaining() / Short.BYTES];
      buffer.asShortBuffer().get(array);
      return array;
    }
    byte[] bytes = new byte[buffer.remaining()];
    buffer.get(bytes);
    return arrayClass == byte[].class ? bytes : toBooleans(bytes);
  }

  private static boolean[] toBooleans(byte[] bytes) {
    boolean[] booleans = new boolean[bytes.length];
    for (int i = 0; i < bytes.length; i++) {
      booleans[i] = bytes[i] != 0;
    }
    return booleans;
  }
}
