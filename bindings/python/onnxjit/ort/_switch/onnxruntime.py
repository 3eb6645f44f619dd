"""What `import onnxruntime` finds first in a child of `python -m onnxjit.ort`.

It leaves another module in its own place in `sys.modules`, which is what the import then gives.
"""

import importlib
import importlib.util
import os
import sys
import warnings

del sys.modules[__name__]
if importlib.util.find_spec("onnxjit"):
    importlib.import_module("onnxjit.ort").install()
else:
    warnings.warn(f"{sys.executable} has no onnxjit, so it uses ONNX Runtime", stacklevel=2)
    sys.path[:] = [
        folder for folder in sys.path if not folder.startswith(os.path.dirname(__file__))
    ]
    importlib.import_module(__name__)
