import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.nio.LongBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.onnxjit.ExecutionSession;
import org.onnxjit.Tensor;

/**
 * Prints the seconds that each call on one MiniLM session took. The arguments are the engine, the
 * model, the number of callers, the seconds to warm up and to measure, and then the tokens.
 */
public final class Callers {
  public static void main(String[] arguments) throws Exception {
    long[] tokens = Arrays.stream(arguments).skip(5).mapToLong(Long::parseLong).toArray();
    Map<String, long[]> feed =
        Map.of(
            "input_ids",
            tokens,
            "attention_mask",
            Arrays.stream(tokens).map(token -> 1).toArray(),
            "token_type_ids",
            new long[tokens.length]);
    Callable<?> call =
        arguments[0].equals("onnxjit") ? ours(arguments[1], feed) : peer(arguments[1], feed);

    int callers = Integer.parseInt(arguments[2]);
    double start = now() + Double.parseDouble(arguments[3]);
    double end = start + Double.parseDouble(arguments[4]);
    Callable<List<Double>> caller = () -> latencies(call, start, end);
    ExecutorService pool = Executors.newFixedThreadPool(callers);
    List<Future<List<Double>>> results = pool.invokeAll(Collections.nCopies(callers, caller));
    pool.shutdown();
    for (Future<List<Double>> result : results) {
      result.get().forEach(System.out::println);
    }
  }

  private static Callable<?> ours(String model, Map<String, long[]> feed) {
    ExecutionSession session = new ExecutionSession(Path.of(model));
    Map<String, Tensor> inputs = new HashMap<>();
    feed.forEach((name, row) -> inputs.put(name, Tensor.of(row, 1, row.length)));
    return () -> session.run(inputs).tensor(0).floats();
  }

  private static Callable<?> peer(String model, Map<String, long[]> feed) throws OrtException {
    OrtEnvironment environment = OrtEnvironment.getEnvironment();
    OrtSession session = environment.createSession(model);
    Map<String, OnnxTensor> inputs = new HashMap<>();
    for (Map.Entry<String, long[]> input : feed.entrySet()) {
      LongBuffer row = LongBuffer.wrap(input.getValue());
      long[] shape = {1, row.capacity()};
      inputs.put(input.getKey(), OnnxTensor.createTensor(environment, row, shape));
    }
    return () -> {
      try (OrtSession.Result result = session.run(inputs)) {
        return ((OnnxTensor) result.get(0)).getFloatBuffer();
      }
    };
  }

  private static List<Double> latencies(Callable<?> call, double start, double end)
      throws Exception {
    List<Double> latencies = new ArrayList<>();
    while (true) {
      double before = now();
      call.call();
      double after = now();
      if (after > end) {
        return latencies;
      }
      if (after > start) {
        latencies.add(after - before);
      }
    }
  }

  private static double now() {
    return System.nanoTime() * 1e-9;
  }
}
