package org.onnxjit;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ValuesTest {
  private static final Tensor ROW = Tensor.of(new float[] {1, 2, 3}, 1, 3);

  private static Value echo(String model, Value input) {
    try (ExecutionSession session = Models.load(model)) {
      return session.run(input).get(0);
    }
  }

  private static void assertRefused(String words, Executable action) {
    String message = assertThrows(InvalidInputException.class, action).getMessage();
    assertTrue(message.contains(words), message);
  }

  @ParameterizedTest
  @EnumSource(names = "STRING", mode = EnumSource.Mode.EXCLUDE)
  void carriesEveryTypeInBuffersAndArrays(DataType type) {
    Tensor direct = Tensor.allocateDirect(type, 3);
    direct.buffer().orElseThrow().put(0, (byte) 1).put(2 * type.byteSize(), (byte) 1);
    try (ExecutionSession session = Models.load("identity_" + type.number())) {
      assertEquals("x: " + type + "[n]", session.inputs().get(0).toString());
      Tensor once = session.run(direct).tensor(0);
      Tensor twice = session.run(Tensor.of(type, once.array(), 3)).tensor(0);
      assertEquals(type, twice.type());
      assertTrue(Objects.deepEquals(direct.array(), twice.array()));
    }
  }

  @Test
  void textSurvivesInNamesAndTensors() {
    String[] words = {"", "straße", "字😀", "a\0b", "long".repeat(1000)};
    try (ExecutionSession session = Models.load("text")) {
      Outputs outputs = session.run(Map.of("wört😀", Tensor.of(words, words.length)));
      assertArrayEquals(words, outputs.tensor("字😀").strings());
      assertRefused("no input '🙂'", () -> session.run(Map.of("🙂", ROW)));
    }
  }

  @Test
  void carriesSequencesMapsAndOptionals() {
    Tensor pair = Tensor.of(new float[] {1, 2}, 2);
    Sequence sequence = (Sequence) echo("sequence", Sequence.of(Collections.nCopies(500, pair)));
    assertArrayEquals(pair.floats(), ((Tensor) sequence.items().get(499)).floats());

    MapValue map = MapValue.of(Tensor.of(new String[] {"a", "b"}, 2), pair);
    assertEquals(Map.of("a", 1f, "b", 2f), ((MapValue) echo("map", map)).toMap());

    assertSame(Value.NONE, echo("optional", Value.NONE));
    assertArrayEquals(pair.floats(), ((Tensor) echo("optional", pair)).floats());
  }

  @Test
  void carriesEmptyTensors() {
    Tensor empty = (Tensor) echo("negate", Tensor.allocateDirect(DataType.FLOAT32, 0, 3));
    assertArrayEquals(new long[] {0, 3}, empty.shape());
  }

  @Test
  void readsAndWritesDirectBuffersInPlace() {
    ByteBuffer memory = ByteBuffer.allocateDirect(16).order(ByteOrder.nativeOrder());
    Tensor input = Tensor.wrap(DataType.FLOAT32, memory.position(4), 1, 3);
    memory.putFloat(1).putFloat(2).putFloat(3);
    Tensor product = Tensor.allocateDirect(DataType.FLOAT32, 1, 3);
    RunOptions options = RunOptions.DEFAULT.withDestination("product", product);
    try (ExecutionSession session = Models.load("arithmetic")) {
      Outputs outputs = session.run(List.of(input, ROW), options);
      assertSame(product, outputs.get("product"));
      assertArrayEquals(new float[] {1, 4, 9}, product.floats());
      assertArrayEquals(new float[] {2, 4, 6}, outputs.tensor("sum").floats());
      assertRefused("overlaps", () -> session.run(List.of(product, ROW), options));
      assertRefused("no wanted", () -> session.run(List.of(ROW, ROW), options.withOutputs("sum")));
    }
  }

  @Test
  void refusesStorageThatDoesNotFit() {
    ByteOrder foreign =
        ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN
            ? ByteOrder.LITTLE_ENDIAN
            : ByteOrder.BIG_ENDIAN;
    DataType type = DataType.FLOAT32;
    assertRefused("needs 6 array entries, but got 3", () -> Tensor.of(new float[3], 2, 3));
    assertRefused("needs", () -> Tensor.of(new float[0], 1L << 32, 1L << 32));
    assertRefused("negative", () -> Tensor.of(new float[1], -1, -1));
    assertRefused("needs a byte[]", () -> Tensor.of(DataType.UINT8, new int[1], 1));
    assertRefused("direct", () -> Tensor.wrap(type, ByteBuffer.allocate(4), 1));
    assertRefused("order", () -> Tensor.wrap(type, ByteBuffer.allocateDirect(4).order(foreign), 1));
    assertRefused("too large", () -> Tensor.allocateDirect(type, 1L << 30));
    assertRefused("cannot be read as long[]", ROW::longs);
    assertRefused("writable direct", () -> RunOptions.DEFAULT.withDestination("y", ROW));
  }
}
