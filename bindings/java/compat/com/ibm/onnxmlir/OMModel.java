package com.ibm.onnxmlir;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Objects;

/**
 * The model of the jar that this class is loaded from. Any number of threads may run it at once.
 */
public class OMModel {
  private static final String MAIN_GRAPH = "run_main_graph";

  static {
    ModelLibrary.load();
  }

  /**
   * Runs the model.
   *
   * @throws IllegalArgumentException if the inputs do not fit it
   * @throws IllegalStateException if it cannot run here
   */
  public static OMTensorList mainGraph(OMTensorList inputs) {
    OMTensor[] tensors = inputs.getOmtArray();
    ByteBuffer[] buffers = new ByteBuffer[tensors.length];
    long[][] shapes = new long[tensors.length][];
    int[] types = new int[tensors.length];
    for (int i = 0; i < tensors.length; i++) {
      checkDense(tensors[i], i);
      buffers[i] = tensors[i].getData();
      shapes[i] = tensors[i].getShape();
      types[i] = tensors[i].getDataType();
    }
    return new OMTensorList(main_graph_jni(buffers, shapes, types));
  }

  public static String[] queryEntryPoints() {
    return Arrays.stream(query_entry_points_jni()).map(OMModel::decode).toArray(String[]::new);
  }

  public static String inputSignature() {
    return inputSignature(MAIN_GRAPH);
  }

  /** The inputs' types, shapes and names as JSON; null for an unknown entry point. */
  public static String inputSignature(String entryPoint) {
    return decode(input_signature_jni(Objects.requireNonNull(entryPoint)));
  }

  public static String outputSignature() {
    return outputSignature(MAIN_GRAPH);
  }

  /** The outputs' types, shapes and names as JSON; null for an unknown entry point. */
  public static String outputSignature(String entryPoint) {
    return decode(output_signature_jni(Objects.requireNonNull(entryPoint)));
  }

  private static void checkDense(OMTensor tensor, int input) {
    long[] shape = tensor.getShape();
    long[] strides = tensor.getStrides();
    long dense = 1;
    for (int axis = shape.length - 1; axis >= 0 && tensor.getNumElems() > 0; axis--) {
      if (shape[axis] != 1 && strides[axis] != dense) {
        throw new IllegalArgumentException(
            String.format(
                "Wrong stride for the dimension %s of the input %s: expect %s, but got %s",
                axis, input, dense, strides[axis]));
      }
      dense *= shape[axis];
    }
  }

  private static String decode(byte[] text) {
    return text == null ? null : new String(text, UTF_8);
  }

  // The library calls these two.

  private static OMTensor copyOutput(ByteBuffer elements, long[] shape, int type) {
    return new OMTensor(elements, shape, ByteOrder.nativeOrder(), type);
  }

  private static void fail(boolean isOfInputs, byte[] message) {
    String text = decode(message);
    throw isOfInputs ? new IllegalArgumentException(text) : new IllegalStateException(text);
  }

  private static native OMTensor[] main_graph_jni(ByteBuffer[] data, long[][] shapes, int[] types);

  private static native byte[][] query_entry_points_jni();

  private static native byte[] input_signature_jni(String entryPoint);

  private static native byte[] output_signature_jni(String entryPoint);
}
