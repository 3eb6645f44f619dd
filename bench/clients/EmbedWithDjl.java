import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.repository.zoo.Criteria;
import ai.djl.repository.zoo.ZooModel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.LongStream;

/** A client on DJL's engine for ONNX Runtime. */
public final class EmbedWithDjl {
  public static void main(String[] arguments) throws Exception {
    Criteria<NDList, NDList> criteria =
        Criteria.builder()
            .setTypes(NDList.class, NDList.class)
            .optModelPath(Path.of(arguments[0]))
            .optEngine("OnnxRuntime")
            .build();
    double[] times = new double[Integer.parseInt(arguments[1])];
    float[] result = null;
    try (ZooModel<NDList, NDList> model = criteria.loadModel();
        Predictor<NDList, NDList> predictor = model.newPredictor()) {
      long[][] ids = {LongStream.range(2000, 2016).toArray()};
      long[][] mask = {LongStream.generate(() -> 1).limit(16).toArray()};
      for (int i = 0; i < times.length; i++) {
        long start = System.nanoTime();
        try (NDManager manager = model.getNDManager().newSubManager()) {
          NDList inputs =
              new NDList(
                  manager.create(ids), manager.create(mask), manager.create(new long[1][16]));
          result = predictor.predict(inputs).get(0).toFloatArray();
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
