"""Lists this machine's cores, devices and back ends."""

import argparse
import textwrap

import onnxjit

from .. import report

EXAMPLES = ("onnxjit devices --json", "ONNXJIT_DEVICES=0 onnxjit devices")

_WIDTH = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    system = onnxjit.system_metadata()
    backends, default = onnxjit.list_backends(), onnxjit.get_backend()
    if arguments.json:
        print(report.as_json(system._asdict() | {"backends": backends, "backend": default}))
        return
    print(f"Hosts: {system.num_hosts}\nUsable cores: {system.num_cores}")
    print(f"Back ends: {', '.join(backends)} (the default is {default})")
    for number, device in enumerate(system.devices):
        features = textwrap.wrap(" ".join(device.features), _WIDTH - len("  features  "))
        rows = [
            ("back end", device.backend),
            ("kind", device.kind),
            ("driver", device.driver),
            ("memory", report.size(device.memory)),
            *(("" if index else "features", line) for index, line in enumerate(features)),
        ]
        print(f"\nDevice {number}: {report.printable(device.name)}")
        print(report.table(rows, "<<", indent="  "))
