"""Scores the rows of Spark DataFrames with an ONNX model. It needs the extra `onnxjit[spark]`.

>>> read_digit = onnxjit.spark.model_udf("digits.onnx")
>>> frame.withColumn("probabilities", read_digit("pixels"))
"""

try:
    from ._udf import ModelUdf, model_udf
except ImportError as error:
    if (error.name or "").partition(".")[0] not in ("pyspark", "pyarrow", "onnx"):
        raise
    raise ImportError(
        f"onnxjit.spark needs PySpark 4.1 or later, PyArrow and onnx, "
        f"the extra onnxjit[spark]: {error}"
    ) from error

__all__ = ["ModelUdf", "model_udf"]
