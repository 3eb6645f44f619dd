import java.nio.file.Path;
import org.onnxjit.ExecutionSession;
import org.onnxjit.Tensor;

/** Loads an image model, and prints a line as soon as it has answered once. */
public final class FirstAnswer {
  public static void main(String[] arguments) {
    try (ExecutionSession session = new ExecutionSession(Path.of(arguments[0]))) {
      System.out.println(session.run(Tensor.of(new float[3 * 224 * 224], 1, 3, 224, 224)));
    }
  }
}
