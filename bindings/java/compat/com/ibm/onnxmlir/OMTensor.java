package com.ibm.onnxmlir;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** A dense row-major array with a type and a shape. Arrays are copied on the way in and out. */
public class OMTensor {
  public static final int ONNX_TYPE_UNDEFINED = 0;
  public static final int ONNX_TYPE_FLOAT = 1;
  public static final int ONNX_TYPE_UINT8 = 2;
  public static final int ONNX_TYPE_INT8 = 3;
  public static final int ONNX_TYPE_UINT16 = 4;
  public static final int ONNX_TYPE_INT16 = 5;
  public static final int ONNX_TYPE_INT32 = 6;
  public static final int ONNX_TYPE_INT64 = 7;
  public static final int ONNX_TYPE_STRING = 8;
  public static final int ONNX_TYPE_BOOL = 9;
  public static final int ONNX_TYPE_FLOAT16 = 10;
  public static final int ONNX_TYPE_DOUBLE = 11;
  public static final int ONNX_TYPE_UINT32 = 12;
  public static final int ONNX_TYPE_UINT64 = 13;
  public static final int ONNX_TYPE_COMPLEX64 = 14;
  public static final int ONNX_TYPE_COMPLEX128 = 15;
  public static final int ONNX_TYPE_BFLOAT16 = 16;
  public static final int ONNX_TYPE_FLOAT8E4M3FN = 17;
  public static final int ONNX_TYPE_FLOAT8E4M3FNUZ = 18;
  public static final int ONNX_TYPE_FLOAT8E5M2 = 19;
  public static final int ONNX_TYPE_FLOAT8E5M2FNUZ = 20;
  public static final int LAST_ONNX_TYPE = 20;

  /** By type, the bytes of one element. */
  public static final int[] ONNX_TYPE_SIZE = {
    0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 8, 16, 2, 1, 1, 1, 1
  };

  /** By type, its name without the prefix. */
  public static final String[] ONNX_TYPE_NAME = {
    "UNDEFINED",
    "FLOAT",
    "UINT8",
    "INT8",
    "UINT16",
    "INT16",
    "INT32",
    "INT64",
    "STRING",
    "BOOL",
    "FLOAT16",
    "DOUBLE",
    "UINT32",
    "UINT64",
    "COMPLEX64",
    "COMPLEX128",
    "BFLOAT16",
    "FLOAT8E4M3FN",
    "FLOAT8E4M3FNUZ",
    "FLOAT8E5M2",
    "FLOAT8E5M2FNUZ"
  };

  private final long[] shape;
  private final long[] strides;
  private int dataType;
  private ByteBuffer data;

  /** A tensor of BOOL if {@code isBool}, and otherwise of INT8. */
  public OMTensor(byte[] data, long[] shape, boolean isBool) {
    this(shape);
    allocate(data.length, isBool ? ONNX_TYPE_BOOL : ONNX_TYPE_INT8).put(data);
  }

  public OMTensor(byte[] data, long[] shape) {
    this(data, shape, false);
  }

  public OMTensor(short[] data, long[] shape) {
    this(shape);
    setShortData(data);
  }

  public OMTensor(int[] data, long[] shape) {
    this(shape);
    setIntData(data);
  }

  public OMTensor(long[] data, long[] shape) {
    this(shape);
    setLongData(data);
  }

  public OMTensor(float[] data, long[] shape) {
    this(shape);
    setFloatData(data);
  }

  public OMTensor(double[] data, long[] shape) {
    this(shape);
    setDoubleData(data);
  }

  /** Copies the elements of {@code data}, which are in the byte order {@code order}. */
  protected OMTensor(ByteBuffer data, long[] shape, ByteOrder order, int dataType) {
    this(shape);
    setDataType(dataType);
    boolean isComplex = dataType == ONNX_TYPE_COMPLEX64 || dataType == ONNX_TYPE_COMPLEX128;
    int word =
        order == ByteOrder.nativeOrder() ? 1 : ONNX_TYPE_SIZE[dataType] / (isComplex ? 2 : 1);
    this.data = directCopy(data);
    // A word's size is a power of two, so this reverses each of them.
    for (int i = 0; word > 1 && i < this.data.capacity(); i++) {
      this.data.put(i, data.get(i ^ (word - 1)));
    }
  }

  /** Takes {@code data} as {@link #setData} does. */
  protected OMTensor(ByteBuffer data, long[] shape, long[] strides, int dataType) {
    this(shape);
    setStrides(strides);
    setDataType(dataType);
    setData(data);
  }

  private OMTensor(long[] shape) {
    this.shape = shape.clone();
    strides = new long[shape.length];
    long stride = 1;
    for (int axis = shape.length - 1; axis >= 0; axis--) {
      strides[axis] = stride;
      stride *= shape[axis];
    }
  }

  public byte[] getBoolData() {
    byte[] elements = new byte[data.capacity()];
    elementsOf(ONNX_TYPE_BOOL).get(elements);
    return elements;
  }

  public void setBoolData(byte[] elements) {
    allocate(elements.length, ONNX_TYPE_BOOL).put(elements);
  }

  public byte[] getByteData() {
    byte[] elements = new byte[data.capacity()];
    elementsOf(ONNX_TYPE_INT8, ONNX_TYPE_UINT8).get(elements);
    return elements;
  }

  public void setByteData(byte[] elements) {
    allocate(elements.length, ONNX_TYPE_INT8).put(elements);
  }

  public short[] getShortData() {
    short[] elements = new short[data.capacity() / Short.BYTES];
    elementsOf(ONNX_TYPE_INT16, ONNX_TYPE_UINT16).asShortBuffer().get(elements);
    return elements;
  }

  public void setShortData(short[] elements) {
    allocate(elements.length, ONNX_TYPE_INT16).asShortBuffer().put(elements);
  }

  public int[] getIntData() {
    int[] elements = new int[data.capacity() / Integer.BYTES];
    elementsOf(ONNX_TYPE_INT32, ONNX_TYPE_UINT32).asIntBuffer().get(elements);
    return elements;
  }

  public void setIntData(int[] elements) {
    allocate(elements.length, ONNX_TYPE_INT32).asIntBuffer().put(elements);
  }

  public long[] getLongData() {
    long[] elements = new long[data.capacity() / Long.BYTES];
    elementsOf(ONNX_TYPE_INT64, ONNX_TYPE_UINT64).asLongBuffer().get(elements);
    return elements;
  }

  public void setLongData(long[] elements) {
    allocate(elements.length, ONNX_TYPE_INT64).asLongBuffer().put(elements);
  }

  public float[] getFloatData() {
    float[] elements = new float[data.capacity() / Float.BYTES];
    elementsOf(ONNX_TYPE_FLOAT).asFloatBuffer().get(elements);
    return elements;
  }

  public void setFloatData(float[] elements) {
    allocate(elements.length, ONNX_TYPE_FLOAT).asFloatBuffer().put(elements);
  }

  public double[] getDoubleData() {
    double[] elements = new double[data.capacity() / Double.BYTES];
    elementsOf(ONNX_TYPE_DOUBLE).asDoubleBuffer().get(elements);
    return elements;
  }

  public void setDoubleData(double[] elements) {
    allocate(elements.length, ONNX_TYPE_DOUBLE).asDoubleBuffer().put(elements);
  }

  public long[] getShape() {
    return shape;
  }

  /** Changes neither the rank nor the strides. */
  public void setShape(long[] sizes) {
    copyPerAxis(sizes, shape);
  }

  /** In elements. */
  public long[] getStrides() {
    return strides;
  }

  public void setStrides(long[] steps) {
    copyPerAxis(steps, strides);
  }

  public int getDataType() {
    return dataType;
  }

  /** Converts nothing. This is the way to make a tensor of an unsigned type, or of FLOAT16. */
  public void setDataType(int type) {
    if (type < 0 || type > LAST_ONNX_TYPE) {
      throw new IllegalArgumentException("Data type " + type + " is unknown");
    }
    dataType = type;
  }

  public long getRank() {
    return shape.length;
  }

  public long getNumElems() {
    return Arrays.stream(shape).reduce(1, Math::multiplyExact);
  }

  /** In bytes. */
  public long getBufferSize() {
    return data.capacity();
  }

  /** The elements themselves: a direct buffer in this machine's byte order. */
  protected ByteBuffer getData() {
    return data.duplicate().clear().order(ByteOrder.nativeOrder());
  }

  /** Keeps a direct buffer, and copies any other. The elements reach from 0 to its limit. */
  protected void setData(ByteBuffer buffer) {
    data = buffer.isDirect() ? buffer.duplicate().rewind().slice() : directCopy(buffer);
  }

  private static ByteBuffer directCopy(ByteBuffer buffer) {
    return ByteBuffer.allocateDirect(buffer.limit()).put(buffer.duplicate().rewind());
  }

  private ByteBuffer allocate(int count, int type) {
    data = ByteBuffer.allocateDirect(Math.multiplyExact(count, ONNX_TYPE_SIZE[type]));
    dataType = type;
    return getData();
  }

  private ByteBuffer elementsOf(int... types) {
    for (int type : types) {
      if (type == dataType) {
        return getData();
      }
    }
    throw new NumberFormatException("Data type is " + ONNX_TYPE_NAME[dataType]);
  }

  private static void copyPerAxis(long[] source, long[] target) {
    if (source.length != target.length) {
      throw new IllegalArgumentException(
          "Expected " + target.length + " values, one for each axis, but got " + source.length);
    }
    System.arraycopy(source, 0, target, 0, target.length);
  }
}
