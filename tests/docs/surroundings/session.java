import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.onnxjit.*;

class Example {
  public static void main(String[] arguments) {
    ExecutionSession session = new ExecutionSession(Path.of("digits.onnx"));
    Map<String, Tensor> inputs = Map.of("pixels", Tensor.of(new float[64], 1, 1, 8, 8));
    // EXAMPLE
  }
}
