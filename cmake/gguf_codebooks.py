"""Prints the codebooks of DequantizePacked as C++. The standard has them only in its wheel."""

import runpy
import sys

for name, (width, levels, bits, packed) in runpy.run_path(sys.argv[1])["CODEBOOKS"].items():
    entries = [
        str(levels[(byte >> shift) % (1 << bits)])
        for byte in bytes.fromhex(packed)
        for shift in range(0, 8, bits)
    ]
    title = name.removesuffix("_grid").title()
    print(f"constexpr Codebook<{len(entries) // width}, {width}> k{title}{{{', '.join(entries)}}};")
