import java.io.IOException;
import java.nio.file.Path;
import java.util.function.IntConsumer;
import org.onnxjit.ExecutionSession;
import org.onnxjit.RunException;
import org.onnxjit.SessionOptions;
import org.onnxjit.Tensor;

/**
 * Takes the model "lookup", a workload and a count. After warming up, and again after that many
 * steps, it prints a line and waits for a byte, so that it can be measured.
 */
public final class Soak {
  public static void main(String[] arguments) throws IOException {
    Path model = Path.of(arguments[0]);
    ExecutionSession kept = new ExecutionSession(model);
    IntConsumer step =
        arguments[1].equals("runs") ? number -> run(kept, number) : number -> cycle(model, number);
    int count = Integer.parseInt(arguments[2]);
    for (int steps : new int[] {count / 5, count}) {
      for (int number = 0; number < steps; number++) {
        step.accept(number);
      }
      System.gc();
      System.out.println("idle");
      System.in.read();
    }
  }

  /** One run in sixteen fails. */
  private static void run(ExecutionSession session, int number) {
    boolean isGood = number % 16 != 0;
    try {
      Tensor index = Tensor.of(new long[] {isGood ? 1 : 9}, 1);
      if (session.run(index).tensor(0).floats()[0] != 20 || !isGood) {
        throw new AssertionError("a wrong answer");
      }
    } catch (RunException error) {
      if (isGood) {
        throw error;
      }
    }
  }

  /** One load in ten compiles. */
  private static void cycle(Path model, int number) {
    SessionOptions options = new SessionOptions().cache(number % 10 != 0);
    try (ExecutionSession session = new ExecutionSession(model, options)) {
      run(session, number);
    }
  }
}
