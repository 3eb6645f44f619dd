# Carries out a Dockerfile's instructions, with the working folder as the image's root.
ENV() { export "${1//\/opt/$PWD/opt}"; }
RUN() { "$@"; }
USER() { :; }
# EXAMPLE
onnxjit run model.onnx
