import java.nio.file.Path;
import java.util.Arrays;
import org.onnxjit.ExecutionSession;
import org.onnxjit.Generation;
import org.onnxjit.Generator;

/** Continues a text of token ids with a language model, and prints each new id as it comes. */
public final class Generate {
  private Generate() {}

  public static void main(String[] arguments) {
    if (arguments.length < 3
        || !Arrays.stream(arguments).skip(1).allMatch(word -> word.matches("[0-9]{1,9}"))) {
      System.err.println("usage: Generate MODEL MAX_TOKENS ID...");
      System.exit(2);
    }
    int[] prompt = Arrays.stream(arguments).skip(2).mapToInt(Integer::parseInt).toArray();
    Generation how = new Generation().maxTokens(Integer.parseInt(arguments[1]));
    try (ExecutionSession session = new ExecutionSession(Path.of(arguments[0]));
        Generator generator = new Generator(session)) {
      generator.generate(prompt, how).forEach(System.out::println);
    }
  }
}
