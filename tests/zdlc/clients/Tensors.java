import com.ibm.onnxmlir.OMModel;
import com.ibm.onnxmlir.OMTensor;
import com.ibm.onnxmlir.OMTensorList;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Prints what the rest of the Java interface does. The model's input is float[n, 3]. */
public class Tensors extends OMTensor {
  private Tensors(ByteOrder order) {
    super(ByteBuffer.wrap(new byte[] {1, 2}), new long[] {1}, order, ONNX_TYPE_INT16);
  }

  public static void main(String[] arguments) {
    long[] two = {2};
    OMTensor tensor = new OMTensor(new short[] {1, -2, 3, 4, 5, 6}, new long[] {2, 3});
    show(tensor.getRank(), tensor.getNumElems(), tensor.getBufferSize(), tensor.getStrides());
    tensor.setDataType(ONNX_TYPE_UINT16);
    show(tensor.getShortData());
    tensor.setDoubleData(new double[] {1, 2, 3, 4, 5, 0.5});
    show(ONNX_TYPE_NAME[tensor.getDataType()], tensor.getDoubleData());
    show(new OMTensor(new byte[] {1, 0}, two, true).getBoolData());
    show(new OMTensor(new byte[] {-1, 2}, two).getByteData());
    show(new OMTensor(new int[] {7, 8}, two).getIntData());
    show(new Tensors(ByteOrder.BIG_ENDIAN).getShortData());
    show(new Tensors(ByteOrder.LITTLE_ENDIAN).getShortData());
    show(OMModel.queryEntryPoints(), OMModel.inputSignature("other"));
    show(OMModel.outputSignature().equals(OMModel.outputSignature("run_main_graph_model")));
    showFailure(tensor::getFloatData);
    showFailure(() -> tensor.setShape(two));
    showFailure(() -> tensor.setDataType(21));
    showFailure(() -> run(tensor));
    showFailure(() -> run(new OMTensor(new float[3], new long[] {1000, 3})));
    show(run(new OMTensor(new float[0], new long[] {0, 3})).getShape());
    OMTensor transposed = new OMTensor(new float[6], new long[] {2, 3});
    transposed.setStrides(new long[] {1, 2});
    showFailure(() -> run(transposed));
  }

  private static OMTensor run(OMTensor input) {
    return OMModel.mainGraph(new OMTensorList(new OMTensor[] {input})).getOmtByIndex(0);
  }

  private static void show(Object... values) {
    System.err.println(Arrays.deepToString(values));
  }

  private static void showFailure(Runnable action) {
    try {
      action.run();
    } catch (RuntimeException error) {
      System.err.println(error.getClass().getSimpleName() + ": " + error.getMessage());
    }
  }
}
