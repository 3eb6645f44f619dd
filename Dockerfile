# zDLC's container workflow: docker run --rm -v "$PWD":/workdir IMAGE --EmitLib model.onnx
FROM debian:12 AS build
COPY . /source
RUN /source/tools/container.sh build

FROM debian:12
RUN --mount=from=build,source=/source,target=/source \
    /source/tools/container.sh install /source/dist/*.whl /usr/local && \
    rm -rf /var/lib/apt/lists/*
WORKDIR /workdir
ENTRYPOINT ["zdlc"]
