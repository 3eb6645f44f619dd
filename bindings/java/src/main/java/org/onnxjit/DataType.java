package org.onnxjit;

import java.util.Locale;

/**
 * The element types, in ONNX's order.
 *
 * <p>A type that Java lacks travels as its bits in the integer type of its width, and one narrower
 * than a byte in a byte's low end. A complex number is its real and then its imaginary part.
 */
public enum DataType {
  FLOAT32(4, float[].class),
  UINT8(1, byte[].class),
  INT8(1, byte[].class),
  UINT16(2, short[].class),
  INT16(2, short[].class),
  INT32(4, int[].class),
  INT64(8, long[].class),
  STRING(0, String[].class),
  BOOL(1, boolean[].class),
  FLOAT16(2, short[].class),
  FLOAT64(8, double[].class),
  UINT32(4, int[].class),
  UINT64(8, long[].class),
  COMPLEX64(8, float[].class),
  COMPLEX128(16, double[].class),
  BFLOAT16(2, short[].class),
  FLOAT8_E4M3FN(1, byte[].class),
  FLOAT8_E4M3FNUZ(1, byte[].class),
  FLOAT8_E5M2(1, byte[].class),
  FLOAT8_E5M2FNUZ(1, byte[].class),
  UINT4(1, byte[].class),
  INT4(1, byte[].class),
  FLOAT4_E2M1FN(1, byte[].class),
  FLOAT8_E8M0FNU(1, byte[].class),
  UINT2(1, byte[].class),
  INT2(1, byte[].class),
  FLOAT6_E2M3FN(1, byte[].class),
  FLOAT6_E3M2FN(1, byte[].class);

  private static final DataType[] ALL = values();

  private final int byteSize;
  private final Class<?> arrayClass;

  DataType(int byteSize, Class<?> arrayClass) {
    this.byteSize = byteSize;
    this.arrayClass = arrayClass;
  }

  /** Returns the type with ONNX's {@code number}, or null for zero. */
  static DataType fromNumber(int number) {
    return number == 0 ? null : ALL[number - 1];
  }

  /** Returns ONNX's number for this type. */
  public int number() {
    return ordinal() + 1;
  }

  /** Returns the bytes that one element takes in a buffer; zero for strings. */
  public int byteSize() {
    return byteSize;
  }

  Class<?> arrayClass() {
    return arrayClass;
  }

  int arrayEntriesPerElement() {
    return this == COMPLEX64 || this == COMPLEX128 ? 2 : 1;
  }

  /** Returns the name that messages use: "float32". */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
