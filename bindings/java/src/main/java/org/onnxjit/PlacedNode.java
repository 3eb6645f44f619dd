package org.onnxjit;

/** Where one ONNX node runs. */
public final class PlacedNode {
  private final String type;
  private final String name;
  private final String device;
  private final String reason;

  PlacedNode(MessageReader in) {
    type = in.text();
    name = in.text();
    device = in.text();
    reason = in.text();
  }

  /** Returns its operator: "Conv". */
  public String type() {
    return type;
  }

  /** Returns its name, or that of its first output. */
  public String name() {
    return name;
  }

  /** Returns "cpu", "interpreter" or "opencl". */
  public String device() {
    return device;
  }

  /** Returns why that is not the session's back end; otherwise it is empty. */
  public String reason() {
    return reason;
  }

  @Override
  public String toString() {
    return type + " '" + name + "' on " + device + (reason.isEmpty() ? "" : ": " + reason);
  }
}
