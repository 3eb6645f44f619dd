"""Memory, allocators and devices. There is only the CPU, whose memory onnxjit manages itself."""

from enum import IntEnum
from types import MappingProxyType
from typing import NamedTuple

from ._process import CPU_PROVIDER


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtMemoryInfo(NamedTuple):
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_DEVICE_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT


class OrtArenaCfg:
    def __init__(self, *settings: object) -> None:
        """Ignores them: a session's workspace has the size that its runs need."""


class OrtEpDevice(NamedTuple):
    ep_name: str = CPU_PROVIDER
    ep_vendor: str = "onnxjit"
    ep_metadata: MappingProxyType[str, str] = MappingProxyType({})
    ep_options: MappingProxyType[str, str] = MappingProxyType({})


def get_ep_devices() -> list[OrtEpDevice]:
    """The CPU alone."""
    return [OrtEpDevice()]


def create_and_register_allocator(memory: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Does nothing: sessions share their weights and their threads without one."""


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """Does nothing: all sessions share one pool anyway."""
