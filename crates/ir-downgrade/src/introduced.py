#!/usr/bin/env python3
"""Rewrites introduced.txt from the names of the intrinsics in the shared library of each older LLVM.

    introduced.py 15=/usr/lib/llvm-15/lib/libLLVM-15.so 16=... 21=...
"""

import re
import sys
from pathlib import Path

here = Path(__file__).parent
known = {}
for argument in sys.argv[1:]:
    version, _, library = argument.partition("=")
    known[int(version)] = set(re.findall(rb"llvm\.[\w.]+", Path(library).read_bytes()))
assert sorted(known) == list(range(15, 22)), "give every release from 15 to 21"

lines, previous = [], 15
for line in (here / "../../ir-core/src/intrinsics/names.txt").read_bytes().splitlines():
    name = line.split()[0]
    since = 1 + max((version for version in known if name not in known[version]), default=14)
    if since != previous:
        lines.append(f"{name.decode()} {since}\n")
    previous = since
(here / "introduced.txt").write_text("".join(lines))
