package com.ibm.onnxmlir;

import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;

/** Loads the library that a model's jar carries. */
final class ModelLibrary {
  private static final String NAME = "libmodel.so";
  private static final String FOLDER_PREFIX = "native_";

  private ModelLibrary() {}

  /** Unpacks it into a new folder, which is gone again once the library is loaded. */
  static void load() {
    try (InputStream content = ModelLibrary.class.getResourceAsStream("/" + NAME)) {
      if (content == null) {
        throw new UnsatisfiedLinkError(
            "the class path has no " + NAME + "; add the jar that zdlc --EmitJNI made");
      }
      Path folder = makeFolder();
      Path library = folder.resolve(NAME);
      try {
        Files.copy(content, library);
        System.load(library.toAbsolutePath().toString());
      } finally {
        Files.deleteIfExists(library);
        Files.delete(folder);
      }
    } catch (IOException error) {
      throw new UnsatisfiedLinkError("cannot unpack " + NAME + ": " + error);
    }
  }

  /** Beside the jar if that can be, since systems often forbid running code from /tmp. */
  private static Path makeFolder() throws IOException {
    CodeSource source = ModelLibrary.class.getProtectionDomain().getCodeSource();
    try {
      return Files.createTempDirectory(
          Path.of(source.getLocation().toURI()).getParent(), FOLDER_PREFIX);
    } catch (IOException | URISyntaxException | RuntimeException error) {
      return Files.createTempDirectory(FOLDER_PREFIX);
    }
  }
}
