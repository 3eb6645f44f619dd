import com.ibm.onnxmlir.OMModel;
import com.ibm.onnxmlir.OMTensor;
import com.ibm.onnxmlir.OMTensorList;
import java.util.Arrays;
import java.util.regex.Pattern;

/** What zDLC's Java example does: it learns the inputs from the signature, and prints outputs. */
public class Client {
  public static void main(String[] arguments) {
    OMTensor[] inputs =
        Pattern.compile("\"dims\" : \\[(.*?)\\]")
            .matcher(OMModel.inputSignature())
            .results()
            .map(dims -> makeInput(dims.group(1)))
            .toArray(OMTensor[]::new);
    for (OMTensor output : OMModel.mainGraph(new OMTensorList(inputs)).getOmtArray()) {
      String line =
          output.getDataType() + " | " + Arrays.toString(output.getShape()) + " | " + text(output);
      System.out.println(line.replaceAll("[\\[\\],]", ""));
    }
  }

  private static OMTensor makeInput(String dims) {
    long[] shape =
        Arrays.stream(dims.split(" , *")).mapToLong(Long::parseLong).map(Math::abs).toArray();
    float[] data = new float[(int) Arrays.stream(shape).reduce(1, (a, b) -> a * b)];
    for (int i = 0; i < data.length; i++) {
      data[i] = i % 7 / 8f;
    }
    return new OMTensor(data, shape);
  }

  private static String text(OMTensor tensor) {
    switch (tensor.getDataType()) {
      case OMTensor.ONNX_TYPE_FLOAT:
        return Arrays.toString(tensor.getFloatData());
      case OMTensor.ONNX_TYPE_INT64:
        return Arrays.toString(tensor.getLongData());
      case OMTensor.ONNX_TYPE_BOOL:
        return Arrays.toString(tensor.getBoolData());
      default:
        throw new IllegalStateException();
    }
  }
}
