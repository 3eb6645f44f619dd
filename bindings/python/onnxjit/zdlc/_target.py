"""Which machine a request is for."""

import platform
import re
from typing import NamedTuple

from ._request import Request, UsageError

_ARCHITECTURES = {
    "x86-64": "x86_64",
    "x86_64": "x86_64",
    "amd64": "x86_64",
    "aarch64": "aarch64",
    "arm64": "aarch64",
    "s390x": "s390x",
    "systemz": "s390x",
}


class Target(NamedTuple):
    triple: str
    """Empty for this machine's architecture."""
    cpu: str
    """Empty for any CPU."""

    @classmethod
    def of(cls, request: Request) -> "Target":
        triple, cpu, march = map(request.value, ("mtriple", "mcpu", "march"))
        if march in _ARCHITECTURES:
            triple = triple or f"{_ARCHITECTURES[march]}-linux-gnu"
        else:
            cpu = march or cpu
        if re.fullmatch(r"(z|arch)\d+|zEC12", cpu):
            triple = triple or "s390x-linux-gnu"
        target = cls(triple, cpu)
        if cpu == "native" and not target.is_host:
            raise UsageError(f"the CPU 'native' is this machine's, which is no {triple}")
        return target

    @property
    def architecture(self) -> str:
        name = self.triple.partition("-")[0]
        return _ARCHITECTURES.get(name, name) or platform.machine()

    @property
    def is_host(self) -> bool:
        return self.architecture == platform.machine()
