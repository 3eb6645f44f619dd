import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.LongStream;

/** A client on ONNX Runtime's own Java interface. */
public final class Embed {
  public static void main(String[] arguments) throws OrtException {
    OrtEnvironment env = OrtEnvironment.getEnvironment();
    long[][] ids = {LongStream.range(2000, 2016).toArray()};
    long[][] mask = {LongStream.generate(() -> 1).limit(16).toArray()};
    double[] times = new double[Integer.parseInt(arguments[1])];
    float[] result = null;
    try (OrtSession session = env.createSession(arguments[0])) {
      Map<String, OnnxTensor> inputs =
          Map.of(
              "input_ids", OnnxTensor.createTensor(env, ids),
              "attention_mask", OnnxTensor.createTensor(env, mask),
              "token_type_ids", OnnxTensor.createTensor(env, new long[1][16]));
      for (int i = 0; i < times.length; i++) {
        long start = System.nanoTime();
        try (OrtSession.Result outputs = session.run(inputs)) {
          result = ((float[][][]) outputs.get(0).getValue())[0][0];
        }
        times[i] = (System.nanoTime() - start) * 1e-9;
      }
    }
    Arrays.sort(times);
    System.out.print(times[times.length / 2]);
    for (int i = 0; i < 8; i++) {
      System.out.print(" " + result[i]);
    }
  }
}
