import java.nio.file.Path;
import org.onnxjit.ExecutionSession;
import org.onnxjit.Tensor;

/** Prints, round by round, the seconds of one call on a model with one float32[1, 4] input. */
public final class Calls {
  private static final int ROUNDS = 200;
  private static final int CALLS_PER_ROUND = 10_000;

  static float sink;

  public static void main(String[] arguments) {
    Tensor input = Tensor.of(new float[] {1, 2, 3, 4}, 1, 4);
    try (ExecutionSession session = new ExecutionSession(Path.of(arguments[0]))) {
      for (int round = 0; round < ROUNDS; round++) {
        long start = System.nanoTime();
        for (int call = 0; call < CALLS_PER_ROUND; call++) {
          sink += session.run(input).tensor(0).floats()[0];
        }
        System.out.println((System.nanoTime() - start) * 1e-9 / CALLS_PER_ROUND);
      }
    }
  }
}
