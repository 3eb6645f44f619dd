package org.onnxjit;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Arrays;
import java.util.PrimitiveIterator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class GeneratorTest {
  private static int[] counting(int first, int count) {
    return IntStream.range(first, first + count).map(token -> token % 4).toArray();
  }

  private static Generator counter() {
    try (ExecutionSession session = Models.load("counter")) {
      return new Generator(session);
    }
  }

  @Test
  void streamsStopsRewindsAndCopies() {
    try (Generator generator = counter()) {
      int[] added = generator.generate(counting(0, 2), new Generation()).limit(5).toArray();
      assertArrayEquals(counting(2, 5), added);
      try (Generator twin = generator.copy()) {
        generator.rewind(3);
        assertArrayEquals(counting(0, 7), twin.tokens());
        assertArrayEquals(new float[] {0, 0, 0, 9}, twin.logits(new int[] {3, 2}, 1).floats());
      }
      added = generator.generate(new int[0], new Generation().stopTokens(1)).toArray();
      assertArrayEquals(new int[] {3, 0}, added);
      assertEquals(2, generator.stats().reusedTokens());
      assertEquals(GenerationStats.Finish.STOP_TOKEN, generator.stats().finish());
    }
  }

  @Test
  void seedRepeatsWhatIsSampled() {
    try (Generator generator = counter()) {
      Generation how = new Generation().maxTokens(40).temperature(9).topK(3).topP(0.99).seed(1);
      int[] first = generator.generate(new int[] {0}, how).toArray();
      assertFalse(Arrays.equals(counting(1, 40), first));
      assertArrayEquals(first, generator.generate(new int[] {0}, how).toArray());
    }
  }

  @Test
  void generatorsOfOneSessionShareSteps() {
    try (ExecutionSession session = Models.load("counter");
        Generator one = new Generator(session);
        Generator other = new Generator(session)) {
      PrimitiveIterator.OfInt a = one.generate(counting(0, 1), new Generation()).iterator();
      PrimitiveIterator.OfInt b = other.generate(counting(0, 3), new Generation()).iterator();
      for (int i = 0; i < 9; i++) {
        assertEquals((1 + i) % 4, a.nextInt());
        assertEquals((3 + i) % 4, b.nextInt());
      }
      assertEquals(2, one.stats().largestBatch());
    }
  }

  @Test
  void faultsAreTyped() {
    try (ExecutionSession session = Models.load("negate");
        Generator generator = counter()) {
      CancelToken token = new CancelToken();
      assertThrows(UnsupportedException.class, () -> new Generator(session));
      assertThrows(
          InvalidInputException.class, () -> generator.generate(new int[] {4}, new Generation()));
      IntStream beyond = generator.generate(new int[] {0}, new Generation().contextLength(5));
      assertThrows(InvalidInputException.class, beyond::toArray);
      IntStream endless = generator.generate(new int[] {0}, new Generation().cancelToken(token));
      assertThrows(CancelledException.class, () -> endless.forEach(id -> token.cancel()));
    }
  }
}
