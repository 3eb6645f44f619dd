import java.nio.file.*;
import java.time.*;
import java.util.*;
import org.onnxjit.*;

class Example {
  public static void main(String[] arguments) throws Exception {
    // EXAMPLE
  }
}
