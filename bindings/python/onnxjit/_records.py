"""What a session tells of itself."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np


class Port(NamedTuple):
    """An input or output of a model. For a sequence, the types and shape are its elements'."""

    name: str
    type: str
    """For people: "float32[batch, 3]", "sequence<map<int64, float32>>"."""
    dtype: np.dtype[Any]
    """`object` for strings; for a map, the type of its values. None for an output that declares
    no type, if only a run can settle it."""
    shape: list[int | str | None] | None
    """For each axis a size, or a dynamic size's name, or None. None if the rank is not known."""
    kind: Literal["tensor", "sequence", "map"]
    optional: bool
    key_dtype: np.dtype[Any] | None
    """Set for a map, and for a sequence of maps."""

    def __repr__(self) -> str:
        return f"<Port {self.name}: {self.type}>"


class Metadata(NamedTuple):
    """What a model says of itself."""

    producer_name: str
    producer_version: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    model_version: int
    ir_version: int
    opsets: dict[str, int]
    """By domain; the default domain is ""."""
    properties: dict[str, str]
    operators: dict[str, int]
    """Nodes by type, with those of sub-graphs."""


class Stats(NamedTuple):
    """A snapshot of what a session has done."""

    cache_hit: bool
    kernels_compiled: int
    """By this session so far."""
    variants: int
    """Programs made after load."""
    weight_bytes: int
    workspace_bytes: int
    """Of the latest run."""
    flops: int
    """Of the latest run's matrix products and convolutions, two to a multiply-add."""
    load_seconds: dict[str, float]
    """By phase, in order."""
    runs: int
    """Those that have ended, well or not."""
    errors: int
    """Those of them that failed or were cancelled."""
    runs_in_flight: int
    runs_queued: int
    """Those of `run_async` that wait for their turn."""
    run_seconds: float
    """The sum of the times of `runs`, without their waits."""


class CacheItem(NamedTuple):
    """One of the things that take up room in the disk cache."""

    path: str
    kind: Literal["entry", "source", "damaged"]
    """A source is a copy of a model's file, from which variants are compiled."""
    model: str
    """Of an entry: the name of its file or graph."""
    cpu: str
    """Of an entry: what it was compiled for."""
    bytes: int
    last_used: float
    """In seconds since 1970."""


class Step(NamedTuple):
    """What one step of a run did."""

    name: str
    """The kernel's symbol, or the routine."""
    nodes: list[str]
    """The ONNX nodes behind it."""
    result: str
    """Type and shape of what it wrote."""
    start_seconds: float
    """Since the run began."""
    seconds: float
    flops: int
    bytes: int
    """Of all the buffers that it reads and writes."""
    plan: str
    """A kernel's algorithm, micro-kernel, tile and blocking, or how a KV cache grew."""
    tasks: int
    """Of a kernel: how many parts its work had for threads to share."""


class PlacedNode(NamedTuple):
    """Where one ONNX node runs."""

    type: str
    name: str
    """That of its first output, if it has none."""
    device: Literal["cpu", "interpreter", "opencl"]
    reason: str
    """Why that is not the session's back end; otherwise it is empty."""


class Device(NamedTuple):
    """Something that runs kernels."""

    name: str
    kind: Literal["cpu", "gpu", "accelerator"]
    backend: str
    """What drives it: "CPU" or "OPENCL"."""
    driver: str
    memory: int
    """In bytes."""
    features: list[str]
    """Its instruction sets, or its OpenCL extensions."""


class SystemMetadata(NamedTuple):
    """This machine."""

    num_hosts: int
    num_cores: int
    """Those that are usable under the affinity mask and the cgroup's quota."""
    num_of_cores_per_host: int
    devices: list[Device]
    """The host's CPU, and then OpenCL's devices."""


class OptionInfo(NamedTuple):
    """An option, which the command line and `flags` spell `--name`."""

    name: str
    value_name: str | None
    """None for a switch, which `--name` and `--no-name` turn."""
    environment: str | None
    help: str
