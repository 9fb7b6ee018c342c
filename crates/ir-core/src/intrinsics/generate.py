#!/usr/bin/env python3
"""Rewrites the three tables beside this file from the intrinsic definitions of an installed LLVM.

    generate.py /usr/lib/llvm-22

table.rs describes their format.
"""

import json
import subprocess
import sys
from pathlib import Path

PLAIN_TYPES = {
    "Done": "void", "F16": "half", "BF16": "bfloat", "F32": "float", "F64": "double", "F128": "fp128",
    "PPCF128": "ppc_fp128", "AMX": "x86_amx", "MMX": "vector:1 int:64", "TOKEN": "token", "METADATA": "metadata",
    "PTR": "ptr:0", "EXTERNREF": "ptr:10", "FUNCREF": "ptr:20", "EMPTYSTRUCT": "struct:0",
    "AARCH64_SVCOUNT": "svcount", "VARARG": "...",
}
OVERLOADS = {0: "any", 1: "anyint", 2: "anyfloat", 3: "anyvector", 4: "anyptr", 7: "same"}
DERIVED_TYPES = {
    "EXTEND_ARG": "wider", "TRUNC_ARG": "narrower", "SAME_VEC_WIDTH_ARG": "lanes", "VEC_ELEMENT": "element",
    "SUBDIVIDE2_ARG": "halves", "SUBDIVIDE4_ARG": "quarters", "VEC_OF_BITCASTS_TO_INT": "bits",
}
FUNCTION_FLAGS = {
    "IntrNoReturn": "noreturn", "IntrNoCallback": "nocallback", "IntrNoSync": "nosync", "IntrNoFree": "nofree",
    "IntrWillReturn": "willreturn", "IntrCold": "cold", "IntrNoDuplicate": "noduplicate", "IntrNoMerge": "nomerge",
    "IntrConvergent": "convergent", "IntrSpeculatable": "speculatable", "IntrStrictFP": "strictfp",
    "IntrNoCreateUndefOrPoison": "nocreateundeforpoison",
}
# Two bits, read and write, for each of six kinds of memory.
ANY_MEMORY = 0xFFF
MEMORY_MASKS = {
    "IntrNoMem": 0, "IntrReadMem": 0x555, "IntrWriteMem": 0xAAA, "IntrArgMemOnly": 0x3,
    "IntrInaccessibleMemOnly": 0xC, "IntrInaccessibleMemOrArgMemOnly": 0xF,
}
VALUE_FLAGS = {"NoAlias", "NoUndef", "NonNull", "Returned", "ImmArg", "ReadOnly", "WriteOnly", "ReadNone"}


def signature(records: dict, intrinsic: dict) -> str:
    codes = iter(records[intrinsic["TypeInfo"]["def"]]["TypeSig"])
    words, vector = [], "vector"
    for code in codes:
        kind = TYPE_CODES[code]
        if kind in PLAIN_TYPES:
            words.append(PLAIN_TYPES[kind])
        elif kind in DERIVED_TYPES:
            words.append(f"{DERIVED_TYPES[kind]}:{next(codes) >> 3}")
        elif kind == "ARG":
            slot, constraint = divmod(next(codes), 8)
            words.append(f"{OVERLOADS[constraint]}:{slot}")
        elif kind == "ANYPTR":
            words.append(f"ptr:{next(codes)}")
        elif kind == "STRUCT":
            words.append(f"struct:{next(codes) + 2}")
        elif kind == "ONE_NTH_ELTS_VEC_ARG":
            words.append(f"part:{next(codes)}:{next(codes)}")
        elif kind == "VEC_OF_ANYPTRS_TO_ELT":
            words.append(f"anyptrs:{next(codes)}:{next(codes)}")
        elif kind == "SCALABLE_VEC":
            vector = "scalable"
        elif kind[0] == "V":
            words.append(f"{vector}:{int(kind[1:])}")
            vector = "vector"
        else:
            words.append(f"int:{int(kind.removeprefix('I'))}")
    # LLVM has no code for WebAssembly's exnref, and reads a signature of nothing else as void.
    return " ".join(words) or "void"


def attributes(records: dict, intrinsic: dict) -> str:
    properties = [records[entry["def"]] for entry in intrinsic["IntrProperties"]]
    names = {record["!name"] for record in properties}
    if not intrinsic["DisableDefaultAttributes"]:
        names |= DEFAULT_PROPERTIES
    words = {f"fn:{FUNCTION_FLAGS[name]}" for name in names & FUNCTION_FLAGS.keys()}
    if "Throws" not in names:
        words.add("fn:nounwind")
    memory = ANY_MEMORY
    for name in names & MEMORY_MASKS.keys():
        memory &= MEMORY_MASKS[name]
    if memory != ANY_MEMORY and (memory or "IntrHasSideEffects" not in names):
        words.add(f"fn:memory:{memory}")
    for record in properties:
        if not record["!anonymous"]:
            continue
        kind = record["!superclasses"][-1]
        place = record["ArgNo"] - 1 if record["ArgNo"] else "ret"
        if kind in VALUE_FLAGS:
            words.add(f"{place}:{kind.lower()}")
        elif kind == "NoCapture":
            words.add(f"{place}:captures:0")
        elif kind == "Align":
            words.add(f"{place}:align:{record['Align']}")
        elif kind == "Dereferenceable":
            words.add(f"{place}:dereferenceable:{record['Bytes']}")
        elif kind == "Range":
            words.add(f"{place}:range:{record['Lower']}:{record['Upper']}")
        elif kind != "ArgInfo":
            raise SystemExit(f"{intrinsic['!name']} has the unknown property {kind}")
    return " ".join(sorted(words))


def write_lines(name: str, lines: set) -> dict:
    """Writes the lines in order and returns the offset of each."""
    offsets, size = {}, 0
    for line in sorted(lines):
        offsets[line], size = size, size + len(line) + 1
    Path(__file__).with_name(name).write_text("".join(f"{line}\n" for line in offsets))
    return offsets


llvm = Path(sys.argv[1])
command = [llvm / "bin/llvm-tblgen", "--dump-json", "-I", llvm / "include", llvm / "include/llvm/IR/Intrinsics.td"]
records = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
instances = records["!instanceof"]
TYPE_CODES = {records[name]["Number"]: name.removeprefix("IIT_") for name in instances["IIT_Base"]}
DEFAULT_PROPERTIES = {name for name in instances["IntrinsicProperty"] if records[name]["IsDefault"]}

rows = {}
for intrinsic in map(records.get, instances["Intrinsic"]):
    name = intrinsic["LLVMName"] or "llvm." + intrinsic["!name"].removeprefix("int_").replace("_", ".")
    rows[name] = signature(records, intrinsic), attributes(records, intrinsic)
signatures = write_lines("signatures.txt", {row[0] for row in rows.values()})
attribute_lists = write_lines("attributes.txt", {row[1] for row in rows.values()})
write_lines("names.txt", {f"{name} {signatures[row[0]]:x} {attribute_lists[row[1]]:x}" for name, row in rows.items()})
