package org.onnxjit;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Optional;

/**
 * A dense row-major array. No shape at all makes a scalar.
 *
 * <p>A tensor keeps the array or buffer that it was given, and sees changes to it. Each run copies
 * an array, and reads a direct buffer in place. The methods that return the elements give the
 * tensor's own array, or else a copy of its buffer.
 */
public final class Tensor extends Value {
  private final DataType type;
  private final long[] shape;
  private final long size;

  /** An array of the type's class, or a direct buffer. */
  private final Object storage;

  private Tensor(DataType type, long[] shape, Object storage) {
    this.type = type;
    this.shape = shape;
    this.size = elementCount(shape);
    this.storage = storage;
    if (storage instanceof ByteBuffer) {
      expectLength(((ByteBuffer) storage).capacity(), type.byteSize(), "bytes");
    } else {
      expectLength(Array.getLength(storage), type.arrayEntriesPerElement(), "array entries");
    }
  }

  /** Returns a tensor of float32 over {@code elements}. */
  public static Tensor of(float[] elements, long... shape) {
    return new Tensor(DataType.FLOAT32, shape.clone(), elements);
  }

  /** Returns a tensor of float64 over {@code elements}. */
  public static Tensor of(double[] elements, long... shape) {
    return new Tensor(DataType.FLOAT64, shape.clone(), elements);
  }

  /** Returns a tensor of int64 over {@code elements}. */
  public static Tensor of(long[] elements, long... shape) {
    return new Tensor(DataType.INT64, shape.clone(), elements);
  }

  /** Returns a tensor of int32 over {@code elements}. */
  public static Tensor of(int[] elements, long... shape) {
    return new Tensor(DataType.INT32, shape.clone(), elements);
  }

  /** Returns a tensor of int16 over {@code elements}. */
  public static Tensor of(short[] elements, long... shape) {
    return new Tensor(DataType.INT16, shape.clone(), elements);
  }

  /** Returns a tensor of int8 over {@code elements}. */
  public static Tensor of(byte[] elements, long... shape) {
    return new Tensor(DataType.INT8, shape.clone(), elements);
  }

  /** Returns a tensor of bool over {@code elements}. */
  public static Tensor of(boolean[] elements, long... shape) {
    return new Tensor(DataType.BOOL, shape.clone(), elements);
  }

  /** Returns a tensor of string over {@code elements}. */
  public static Tensor of(String[] elements, long... shape) {
    return new Tensor(DataType.STRING, shape.clone(), elements);
  }

  /** Returns a tensor over an array of what {@code type} travels as: {@code byte[]} for uint8. */
  public static Tensor of(DataType type, Object array, long... shape) {
    if (array.getClass() != type.arrayClass()) {
      String expected = type.arrayClass().getSimpleName();
      String actual = array.getClass().getSimpleName();
      throw new InvalidInputException(type + " needs a " + expected + ", but got a " + actual);
    }
    return new Tensor(type, shape.clone(), array);
  }

  /** Returns a tensor over the remaining bytes of a direct buffer that is in native order. */
  public static Tensor wrap(DataType type, ByteBuffer buffer, long... shape) {
    if (type == DataType.STRING) {
      throw new InvalidInputException("strings cannot lie in a buffer");
    }
    if (!buffer.isDirect()) {
      throw new InvalidInputException("the buffer must be direct; Tensor.of takes arrays");
    }
    if (type.byteSize() > 1 && buffer.order() != ByteOrder.nativeOrder()) {
      throw new InvalidInputException(
          "the buffer has the wrong byte order: fill it after order(ByteOrder.nativeOrder())");
    }
    return new Tensor(type, shape.clone(), buffer.slice());
  }

  /** Returns a tensor of zeros over a new direct buffer, to be filled through {@link #buffer}. */
  public static Tensor allocateDirect(DataType type, long... shape) {
    long count = elementCount(shape);
    if (count > Integer.MAX_VALUE / Math.max(type.byteSize(), 1)) {
      throw new InvalidInputException(type + Arrays.toString(shape) + " is too large for a buffer");
    }
    ByteBuffer buffer = ByteBuffer.allocateDirect((int) count * type.byteSize());
    return wrap(type, buffer.order(ByteOrder.nativeOrder()), shape);
  }

  @Override
  public Kind kind() {
    return Kind.TENSOR;
  }

  /** Returns the element type. */
  public DataType type() {
    return type;
  }

  /** Returns the size of each axis. */
  public long[] shape() {
    return shape.clone();
  }

  /** Returns the number of elements. */
  public long size() {
    return size;
  }

  /** Returns a view of the direct buffer in native order, if the tensor lies in one. */
  public Optional<ByteBuffer> buffer() {
    return storage instanceof ByteBuffer
        ? Optional.of(((ByteBuffer) storage).duplicate().order(ByteOrder.nativeOrder()))
        : Optional.empty();
  }

  /** Returns the elements of a type that travels as {@code float}. */
  public float[] floats() {
    return array(float[].class);
  }

  /** Returns the elements of a type that travels as {@code double}. */
  public double[] doubles() {
    return array(double[].class);
  }

  /** Returns the elements of a type that travels as {@code long}. */
  public long[] longs() {
    return array(long[].class);
  }

  /** Returns the elements of a type that travels as {@code int}. */
  public int[] ints() {
    return array(int[].class);
  }

  /** Returns the elements of a type that travels as {@code short}. */
  public short[] shorts() {
    return array(short[].class);
  }

  /** Returns the elements of a type that travels as {@code byte}. */
  public byte[] bytes() {
    return array(byte[].class);
  }

  /** Returns the elements of a type that travels as {@code boolean}. */
  public boolean[] booleans() {
    return array(boolean[].class);
  }

  /** Returns the elements of a type that travels as {@code String}. */
  public String[] strings() {
    return array(String[].class);
  }

  /** Returns "float32[2, 3]". */
  @Override
  public String toString() {
    return type + Arrays.toString(shape);
  }

  Object array() {
    return storage instanceof ByteBuffer
        ? Buffers.toArray(buffer().orElseThrow(), type.arrayClass())
        : storage;
  }

  private <A> A array(Class<A> arrayClass) {
    if (arrayClass != type.arrayClass()) {
      throw new InvalidInputException(this + " cannot be read as " + arrayClass.getSimpleName());
    }
    return arrayClass.cast(array());
  }

  @Override
  void writeContent(MessageWriter out) {
    out.integer(type.number());
    out.integers(shape);
    if (type == DataType.STRING) {
      out.texts(Arrays.asList((String[]) storage));
    } else {
      out.integer(size * type.byteSize());
      out.flag(storage instanceof ByteBuffer);
      out.attach(storage);
    }
  }

  static Tensor readContent(MessageReader in) {
    DataType type = DataType.fromNumber(in.count());
    long[] shape = in.integers();
    Object storage =
        type == DataType.STRING
            ? in.list(MessageReader::text).toArray(new String[0])
            : in.attachment();
    return new Tensor(type, shape, storage);
  }

  /** Saturates, so that a shape too large for anything fits no storage. */
  private static long elementCount(long[] shape) {
    double count = 1;
    for (long extent : shape) {
      if (extent < 0) {
        throw new InvalidInputException("shape " + Arrays.toString(shape) + " has a negative size");
      }
      count *= extent;
    }
    return (long) count;
  }

  private void expectLength(int length, int perElement, String unit) {
    long needed = (long) ((double) size * perElement);
    if (length != needed) {
      throw new InvalidInputException(
          this + " needs " + needed + " " + unit + ", but got " + length);
    }
  }
}
