# Makes the classifier and the picture that the example names.
PYTHONPATH=$CHECKOUT python - <<'END'
import os
from bench.applications.table import pictures
from bench.zoo.hub import exported

os.symlink(exported("microsoft/resnet-50"), "resnet-50")
os.symlink(pictures()[1], "flower.png")
END
# EXAMPLE
