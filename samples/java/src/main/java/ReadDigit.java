import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import org.onnxjit.ExecutionSession;
import org.onnxjit.Outputs;
import org.onnxjit.Tensor;

/** Reads a handwritten digit: java -jar target/read-digit.jar samples/digits/digits.onnx. */
public final class ReadDigit {
  private static final String PICTURE =
      "  ##### "
          + "     ## "
          + "     #  "
          + "  ##### "
          + "    #   "
          + "   ##   "
          + "   #    "
          + "   #    ";

  public static void main(String[] arguments) {
    float[] pixels = new float[64];
    for (int i = 0; i < pixels.length; i++) {
      pixels[i] = PICTURE.charAt(i) == '#' ? 1 : 0;
    }

    Path model = Path.of(arguments.length > 0 ? arguments[0] : "digits.onnx");
    try (ExecutionSession session = new ExecutionSession(model)) {
      Outputs outputs = session.run(Map.of("pixels", Tensor.of(pixels, 1, 1, 8, 8)));

      float[] probabilities = outputs.tensor(0).floats();
      for (int digit = 0; digit < 10; digit++) {
        System.out.printf(Locale.ROOT, "%d: %.8e%n", digit, probabilities[digit]);
      }
    }
  }
}
