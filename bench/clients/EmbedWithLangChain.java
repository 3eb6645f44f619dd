import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.onnx.allminilml6v2.AllMiniLmL6V2EmbeddingModel;
import java.util.Arrays;

/** A client on LangChain4j's embeddings, which bring their own MiniLM. */
public final class EmbedWithLangChain {
  public static void main(String[] arguments) {
    EmbeddingModel model = new AllMiniLmL6V2EmbeddingModel();
    double[] times = new double[Integer.parseInt(arguments[1])];
    float[] result = null;
    for (int i = 0; i < times.length; i++) {
      long start = System.nanoTime();
      result =
          model.embed("The ferry leaves at dawn unless the fog is too thick.").content().vector();
      times[i] = (System.nanoTime() - start) * 1e-9;
    }
    Arrays.sort(times);
    System.out.print(times[times.length / 2]);
    for (int i = 0; i < 8; i++) {
      System.out.print(" " + result[i]);
    }
  }
}
