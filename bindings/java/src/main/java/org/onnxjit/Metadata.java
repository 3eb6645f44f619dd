package org.onnxjit;

import java.util.Map;

/** What a model says of itself. */
public final class Metadata {
  private final String producerName;
  private final String producerVersion;
  private final String graphName;
  private final String graphDescription;
  private final String domain;
  private final String description;
  private final long modelVersion;
  private final long irVersion;
  private final Map<String, Long> opsets;
  private final Map<String, String> properties;
  private final Map<String, Long> operators;

  Metadata(MessageReader in) {
    producerName = in.text();
    producerVersion = in.text();
    graphName = in.text();
    graphDescription = in.text();
    domain = in.text();
    description = in.text();
    modelVersion = in.integer();
    irVersion = in.integer();
    opsets = in.map(MessageReader::integer);
    properties = in.map(MessageReader::text);
    operators = in.map(MessageReader::integer);
  }

  /** Returns the tool that made the model. */
  public String producerName() {
    return producerName;
  }

  /** Returns that tool's version. */
  public String producerVersion() {
    return producerVersion;
  }

  /** Returns the name of the main graph. */
  public String graphName() {
    return graphName;
  }

  /** Returns the main graph's documentation. */
  public String graphDescription() {
    return graphDescription;
  }

  /** Returns the model's namespace. */
  public String domain() {
    return domain;
  }

  /** Returns the model's documentation. */
  public String description() {
    return description;
  }

  /** Returns the model's own version. */
  public long modelVersion() {
    return modelVersion;
  }

  /** Returns the version of ONNX's file format. */
  public long irVersion() {
    return irVersion;
  }

  /** Returns the operator sets' versions by domain; the default domain is "". */
  public Map<String, Long> opsets() {
    return opsets;
  }

  /** Returns the producer's own keys and values. */
  public Map<String, String> properties() {
    return properties;
  }

  /** Returns the count of nodes by type, with those of sub-graphs. */
  public Map<String, Long> operators() {
    return operators;
  }

  @Override
  public String toString() {
    return String.format(
        "Metadata[producerName=%s, producerVersion=%s, graphName=%s, graphDescription=%s,"
            + " domain=%s, description=%s, modelVersion=%s, irVersion=%s, opsets=%s,"
            + " properties=%s, operators=%s]",
        producerName,
        producerVersion,
        graphName,
        graphDescription,
        domain,
        description,
        modelVersion,
        irVersion,
        opsets,
        properties,
        operators);
  }
}
