package org.onnxjit;

import java.nio.file.Path;

/** The models that small_models.py writes. */
final class Models {
  private Models() {}

  static Path path(String name) {
    return Path.of(System.getProperty("onnxjit.test.models"), name + ".onnx");
  }

  static ExecutionSession load(String name) {
    return new ExecutionSession(path(name));
  }
}
