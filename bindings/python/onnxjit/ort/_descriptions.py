"""What a session tells of its model."""

from typing import NamedTuple

from .._records import Metadata, Port
from ._types import port_type


class NodeArg(NamedTuple):
    """An input or output."""

    name: str
    type: str
    shape: list[int | str | None]
    """Empty for a scalar, an unknown rank, a sequence and a map."""

    @classmethod
    def of(cls, port: Port) -> "NodeArg":
        shape = port.shape if port.kind == "tensor" else None
        return cls(port.name, port_type(port), list(shape or []))


class ModelMetadata(NamedTuple):
    """What a model says of itself."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]

    @classmethod
    def of(cls, metadata: Metadata) -> "ModelMetadata":
        return cls(
            producer_name=metadata.producer_name,
            graph_name=metadata.graph_name,
            graph_description=metadata.graph_description,
            domain=metadata.domain,
            description=metadata.description,
            version=metadata.model_version,
            custom_metadata_map=dict(metadata.properties),
        )
