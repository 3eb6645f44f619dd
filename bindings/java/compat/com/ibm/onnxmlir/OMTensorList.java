package com.ibm.onnxmlir;

/** The inputs or the outputs of a model. */
public class OMTensorList {
  private final OMTensor[] tensors;

  /** Keeps the array. */
  public OMTensorList(OMTensor[] tensors) {
    this.tensors = tensors;
  }

  public OMTensor[] getOmtArray() {
    return tensors;
  }

  public OMTensor getOmtByIndex(int index) {
    return tensors[index];
  }
}
