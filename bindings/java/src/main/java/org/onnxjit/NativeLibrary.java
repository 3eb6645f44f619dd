package org.onnxjit;

import static java.nio.file.attribute.PosixFilePermission.GROUP_WRITE;
import static java.nio.file.attribute.PosixFilePermission.OTHERS_WRITE;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.zip.CRC32;
import java.util.zip.CheckedInputStream;

/**
 * Unpacks the native code from the class path, and loads it.
 *
 * <p>The runtime is large, so it stays on disk under its digest for the next JVM. A JVM lets only
 * one class loader have a library, so each loads a passing copy of the small JNI glue, and all
 * those copies share the runtime and its threads.
 */
final class NativeLibrary {
  private static final String FOLDER_PROPERTY = "onnxjit.native.dir";
  private static final String GLUE = "libonnxjit_jni.so";

  private static Path unpacked;

  private NativeLibrary() {}

  /** The runtime has one log, which goes to the class loader that has called this last. */
  static synchronized void load() {
    if (unpacked == null) {
      loadAnywhere();
    }
    NativeProcess.takeLog();
  }

  /** Called by the library that the jar onnxjit-onnxruntime puts in the place of ONNX Runtime's. */
  static synchronized String onnxRuntimePath() {
    load();
    return unpacked.resolve("libonnxruntime.so.1").toString();
  }

  private static void loadAnywhere() {
    List<String> failures = new ArrayList<>();
    for (String parent : candidateFolders()) {
      try {
        loadUnder(Path.of(parent).toAbsolutePath());
        return;
      } catch (IOException | InvalidPathException | UnsatisfiedLinkError failure) {
        failures.add("under " + parent + ": " + failure);
      }
    }
    throw new UnsupportedException(
        String.format(
            "cannot load onnxjit's native library (%s); -D%s=FOLDER chooses where it is unpacked",
            String.join("; ", failures), FOLDER_PROPERTY));
  }

  private static List<String> candidateFolders() {
    String chosen = System.getProperty(FOLDER_PROPERTY);
    if (chosen != null) {
      return List.of(chosen);
    }
    String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
    if (!cache.startsWith("/")) {
      cache = System.getProperty("user.home") + "/.cache";
    }
    String temporary = System.getProperty("java.io.tmpdir");
    return cache.startsWith("/") ? List.of(cache + "/onnxjit-java", temporary) : List.of(temporary);
  }

  private static void loadUnder(Path parent) throws IOException {
    // The runtime's digest, and the CRC-32 of each of its files.
    Properties index = new Properties();
    try (InputStream in = open("index.properties")) {
      index.load(in);
    }
    String digest = (String) index.remove("digest");
    String user = System.getProperty("user.name");
    Path folder = parent.resolve(String.join("-", "onnxjit", user, digest));
    Files.createDirectories(
        folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));

    Path glue = Files.createTempFile(folder, "jni", ".so");
    try {
      checkPrivate(folder, glue);
      copy(GLUE, glue);
      for (String name : index.stringPropertyNames()) {
        unpack(name, Long.parseLong(index.getProperty(name)), folder);
      }
      System.load(glue.toString());
      unpacked = folder;
    } finally {
      Files.deleteIfExists(glue);
    }
  }

  /** What lies in the folder gets run, so nobody else may have put it there. */
  private static void checkPrivate(Path folder, Path ownFile) throws IOException {
    PosixFileAttributes attributes =
        Files.readAttributes(folder, PosixFileAttributes.class, LinkOption.NOFOLLOW_LINKS);
    if (!attributes.owner().equals(Files.getOwner(ownFile))
        || attributes.permissions().contains(GROUP_WRITE)
        || attributes.permissions().contains(OTHERS_WRITE)) {
      throw new IOException(folder + " can be written by other users");
    }
  }

  private static void unpack(String name, long checksum, Path folder) throws IOException {
    Path target = folder.resolve(name);
    if (Files.isRegularFile(target) && crc32(target) == checksum) {
      return;
    }
    Path partial = Files.createTempFile(folder, "partial", ".so");
    try {
      copy(name, partial);
      Files.move(partial, target, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(partial);
    }
  }

  /** After a crash or a full disk, a file can have the right size and the wrong content. */
  private static long crc32(Path file) throws IOException {
    try (CheckedInputStream in = new CheckedInputStream(Files.newInputStream(file), new CRC32())) {
      in.transferTo(OutputStream.nullOutputStream());
      return in.getChecksum().getValue();
    }
  }

  private static void copy(String resource, Path target) throws IOException {
    try (InputStream in = open(resource);
        OutputStream out = Files.newOutputStream(target)) {
      in.transferTo(out);
    }
  }

  private static InputStream open(String resource) {
    String system = System.getProperty("os.name");
    String processor = System.getProperty("os.arch").replace("amd64", "x86_64");
    String path = String.join("/", "native", system, processor, resource);
    InputStream in = NativeLibrary.class.getResourceAsStream(path);
    if (in == null) {
      throw new UnsupportedException(
          "this jar of onnxjit has no native library for " + system + " on " + processor);
    }
    return in;
  }
}
