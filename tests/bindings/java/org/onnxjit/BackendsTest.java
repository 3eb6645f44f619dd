package org.onnxjit;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class BackendsTest {
  @AfterEach
  void restoreTheSettings() {
    OnnxJit.resetSettings();
    OnnxJit.setLogLevel(System.Logger.Level.WARNING);
  }

  @Test
  void theSettingsHoldForLaterSessions() {
    assertEquals(List.of("CPU", "INTERPRETER", "OPENCL"), OnnxJit.listBackends());
    assertTrue(OnnxJit.isSupportedBackend("OpenCL"));
    assertFalse(OnnxJit.isSupportedBackend("tpu"));
    OnnxJit.setBackend("opencl");
    OnnxJit.setDisabledOps("Mul");
    assertThrows(InvalidInputException.class, () -> OnnxJit.setBackend("tpu"));
    assertEquals("OPENCL Mul", OnnxJit.getBackend() + " " + OnnxJit.getDisabledOps());

    try (ExecutionSession session = Models.load("arithmetic")) {
      assertEquals(
          "[Add 'add' on opencl, Mul 'multiply' on cpu: the operator is disabled]",
          session.placement().toString());
      Tensor row = Tensor.of(new float[] {1, 2, 3}, 1, 3);
      assertArrayEquals(new float[] {2, 4, 6}, session.run(row, row).tensor(0).floats());
    }
    OnnxJit.disable();
    assertFalse(OnnxJit.isEnabled());
    try (ExecutionSession session = Models.load("arithmetic")) {
      assertEquals("interpreter", session.backend());
    }
    OnnxJit.enable();
    assertTrue(OnnxJit.isEnabled());
  }

  @Test
  void describesTheMachine() {
    SystemMetadata system = OnnxJit.systemMetadata();
    assertEquals(1, system.numHosts());
    assertEquals(system.numCores(), system.numOfCoresPerHost());
    assertEquals("CPU", system.devices().get(0).backend());
    Device device = system.devices().get(1);
    assertEquals("OPENCL", device.backend());
    assertTrue(device.memory() > 0 && device.features().get(0).startsWith("cl_"));
  }

  @Test
  void logsThroughTheSystemLogger() {
    List<String> lines = new ArrayList<>();
    Logger logger = Logger.getLogger("org.onnxjit");
    logger.setFilter(record -> !lines.add(record.getLevel() + " " + record.getMessage()));
    OnnxJit.setLogLevel(System.Logger.Level.INFO);
    try {
      Models.load("negate").close();
    } finally {
      logger.setFilter(null);
    }
    assertTrue(lines.contains("INFO nodes by back end: 1 on cpu"), lines::toString);
  }
}
