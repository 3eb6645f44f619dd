package org.onnxjit;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import org.junit.jupiter.api.Test;

class SessionTest {
  private static final Tensor ROW = Tensor.of(new float[] {1, 2, 3}, 1, 3);

  @Test
  void describesTheModelWithItsOptions() throws IOException {
    SessionOptions options =
        new SessionOptions().flags("--backend=interpreter").threads(1).shape("x", -1, 5);
    byte[] model = Files.readAllBytes(Models.path("negate"));
    try (ExecutionSession session = new ExecutionSession(model, options)) {
      Port input = session.inputs().get(0);
      assertEquals(DataType.FLOAT32, input.type());
      assertEquals(Value.Kind.TENSOR, input.kind());
      assertArrayEquals(new long[] {-1, 5}, input.shape().orElseThrow());
      assertEquals(List.of("rows", ""), input.dimNames());
      assertEquals(Map.of("alphabet", "aß字😀"), session.metadata().properties());
      assertEquals(Map.of("Neg", 1L), session.metadata().operators());
      assertEquals(7, session.metadata().modelVersion());
      assertEquals("interpreter", session.backend());
      assertEquals(1, session.threads());
      assertEquals(0, session.stats().kernelsCompiled());
      assertFalse(session.stats().loadSeconds().isEmpty());
    }
  }

  @Test
  void recordsPrintTheirFields() {
    try (ExecutionSession session = Models.load("negate")) {
      String stats = session.stats().toString();
      assertTrue(stats.startsWith("Stats[cacheHit="), stats);
      assertTrue(stats.contains(", variants=0, "), stats);
      String metadata = session.metadata().toString();
      assertTrue(metadata.contains(", modelVersion=7, "), metadata);
    }
    assertEquals(
        "SessionOptions[threads=2, --no-cache]",
        new SessionOptions().threads(2).flags("--no-cache").toString());
  }

  @Test
  void choosesOutputsAndShowsSteps() {
    List<Step> steps = new ArrayList<>();
    RunOptions options = RunOptions.DEFAULT.withOutputs("product").withStepListener(steps::add);
    try (ExecutionSession session = Models.load("arithmetic")) {
      Outputs outputs = session.run(Map.of("b", ROW, "a", ROW), options);
      assertEquals(List.of("product"), outputs.names());
      assertArrayEquals(new float[] {1, 4, 9}, outputs.tensor(0).floats());
      assertTrue(steps.stream().anyMatch(step -> step.nodes().toString().contains("multiply")));
      String printed = steps.get(0).toString();
      assertTrue(printed.startsWith("Step[name=" + steps.get(0).name() + ", nodes="), printed);
      assertTrue(options.toString().startsWith("RunOptions[outputs=[product], "));
    }
  }

  @Test
  void feedsAnInitialiserByName() {
    Tensor pair = Tensor.of(new float[] {1, 2}, 2);
    try (ExecutionSession session = Models.load("biased")) {
      assertArrayEquals(new float[] {11, 22}, session.run(pair).tensor(0).floats());
      Outputs fed = session.run(Map.of("x", pair, session.overridable().get(0).name(), pair));
      assertArrayEquals(new float[] {2, 4}, fed.tensor(0).floats());
    }
  }

  @Test
  void errorsAreTypedAndLeaveTheSessionUsable() {
    assertThrows(InvalidModelException.class, () -> Models.load("absent"));
    assertThrows(UnsupportedException.class, () -> Models.load("unknown"));
    SessionOptions bad = new SessionOptions().set("no-such-option", "1");
    assertThrows(InvalidInputException.class, () -> new ExecutionSession(new byte[1], bad));
    try (ExecutionSession session = Models.load("lookup")) {
      assertThrows(InvalidInputException.class, () -> session.run(ROW));
      assertThrows(InvalidInputException.class, session::run);
      assertThrows(NullPointerException.class, () -> session.run((Value) null));
      assertThrows(RunException.class, () -> session.run(Tensor.of(new long[] {3}, 1)));
      assertEquals(30, session.run(Tensor.of(new long[] {2}, 1)).tensor(0).floats()[0]);
    }
  }

  @Test
  void carriesStateThroughAFailedRunUntilItIsReset() {
    try (ExecutionSession session = Models.load("history");
        State state = session.createState(Map.of("present", "past"))) {
      RunOptions tied = RunOptions.DEFAULT.withState(state);
      LongFunction<float[]> totalAfter =
          index ->
              session
                  .run(Map.of("index", Tensor.of(new long[] {index}, 1)), tied)
                  .tensor("total")
                  .floats();
      assertArrayEquals(new float[] {10}, totalAfter.apply(0));
      assertThrows(RunException.class, () -> totalAfter.apply(3));
      assertArrayEquals(new float[] {40}, totalAfter.apply(2));
      assertArrayEquals(new float[] {10, 30}, ((Tensor) state.value("past")).floats());
      state.reset();
      assertArrayEquals(new float[] {20}, totalAfter.apply(1));
    }
  }

  @Test
  void loadsFromOtherClassLoaders() throws Exception {
    URL[] classes = {ExecutionSession.class.getProtectionDomain().getCodeSource().getLocation()};
    try (ExecutionSession ours = Models.load("negate");
        URLClassLoader first = new URLClassLoader(classes, null);
        URLClassLoader second = new URLClassLoader(classes, null)) {
      for (ClassLoader loader : List.of(first, second)) {
        Class<?> type = loader.loadClass(ExecutionSession.class.getName());
        try (AutoCloseable theirs =
            (AutoCloseable) type.getConstructor(Path.class).newInstance(Models.path("negate"))) {
          assertEquals(loader, type.getClassLoader());
          assertEquals(ours.toString(), theirs.toString());
        }
      }
    }
  }
}
