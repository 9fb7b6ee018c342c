#!/usr/bin/env python3
"""Compiles random operations on unusual types with ll-c and with llc, and compares what they compute.

Usage: compare_with_llc.py LL_C LLC FIRST_SEED COUNT [FLAG...]

Each operation is a function of its own. They are compiled by each compiler in turn and called from code that llc
compiled, so the calling convention is compared too. Operands are chosen so that no result is poison.
"""

import random
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

WIDTHS = [1, 3, 8, 8, 13, 16, 16, 24, 32, 32, 33, 48, 64, 64, 65, 96, 128, 128, 130, 256]
FLOATS = {"half": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128}
REALS = [0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 100.25, -77.0, 1024.0, 0.125, 7.0]
FEATURES = ["", "", "+sse4.2", "+avx2,+fma,+bmi2"]


class Type:
    def __init__(self, element, lanes):
        self.element, self.lanes = element, lanes
        self.bits = FLOATS.get(element) or int(element[1:])
        self.total = self.bits * (lanes or 1)
        name = {"half": "f16", "float": "f32", "double": "f64", "x86_fp80": "f80", "fp128": "f128"}.get(element, element)
        self.mangled = f"v{lanes}{name}" if lanes else name

    def __str__(self):
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    def of(self, element):
        return Type(element, self.lanes)

    def constant(self, lane):
        return "<" + ", ".join(f"{self.element} {lane()}" for _ in range(self.lanes)) + ">" if self.lanes else str(lane())


def real(element, value):
    bits = struct.unpack("<Q", struct.pack("<d", value))[0]
    sign, exponent, fraction = bits >> 63, bits >> 52 & 0x7FF, bits & (1 << 52) - 1
    top = sign << 15 | {0: 0, 0x7FF: 0x7FFF}.get(exponent, exponent - 1023 + 16383)
    if element == "x86_fp80":
        return f"0xK{top:04X}{(exponent > 0) << 63 | fraction << 11:016X}"
    if element == "fp128":
        whole = top << 112 | fraction << 60
        return f"0xL{whole & (1 << 64) - 1:016X}{whole >> 64:016X}"
    return f"0x{bits:016X}"


def operation(rng):
    """The result's type, the arguments with their types, and the instructions that compute %r."""
    lanes = rng.choice([0, 0, 0, 0, 1, 2, 3, 4, 4, 8, 16, 32])
    widths = [1, 8, 8, 16, 32, 32, 64, 64] + ([5, 24, 128] if lanes in (0, 3) else []) if lanes else WIDTHS
    formats = ["float", "double"] if lanes else list(FLOATS)
    t, f = Type(f"i{rng.choice(widths)}", lanes), Type(rng.choice(formats), lanes)
    mask = t.of("i1")

    def ints(t, pick=None):
        edge = lambda: rng.choice([0, 1, -1, 1 << t.bits - 1, (1 << t.bits - 1) - 1, rng.getrandbits(t.bits), rng.getrandbits(t.bits), rng.getrandbits(t.bits) >> rng.randrange(t.bits)])
        return t, t.constant(lambda: (pick or edge)() % (1 << t.bits))

    def reals(t, values=REALS):
        return t, t.constant(lambda: real(t.element, rng.choice(values)))

    def call(name, result, *arguments, extra=""):
        listed = ", ".join(f"{t} %{'abc'[at]}" for at, (t, _) in enumerate(arguments))
        return result, arguments, f"%r = call {result} @llvm.{name}({listed}{extra})"

    def binary(word, result, a, b):
        if rng.random() < 0.3:
            return result, [a], f"%r = {word} {a[0]} %a, {b[1]}"
        return result, [a, b], f"%r = {word} {a[0]} %a, %b"

    def cast(word, a, to):
        return to, [a], f"%r = {word} {a[0]} %a to {to}"

    odd = REALS + [float("nan"), float("inf"), float("-inf")]
    other, count = t.of(f"i{rng.choice(widths)}"), rng.randrange(t.bits)
    match rng.randrange(24):
        case 0 | 1:
            return binary(rng.choice("add sub mul and or xor".split()), t, ints(t), ints(t))
        case 2:
            return binary(rng.choice("shl lshr ashr".split()), t, ints(t), ints(t, rng.choice([lambda: count, lambda: rng.randrange(t.bits)])))
        case 3 if t.bits > 2:
            return binary(rng.choice("udiv sdiv urem srem".split()), t, ints(t), ints(t, lambda: rng.choice([2, -3, rng.getrandbits(t.bits - 1) >> count | 1])))
        case 4:
            return binary("icmp " + rng.choice("eq ne ult ule ugt uge slt sle sgt sge".split()), mask, ints(t), ints(t))
        case 5 | 6 if other.bits != t.bits:
            return cast("trunc" if other.bits < t.bits else rng.choice(["zext", "sext"]), ints(t), other)
        case 7:
            return t, [ints(mask), ints(t), ints(t)], f"%r = select {mask} %a, {t} %b, {t} %c"
        case 8:
            return call(rng.choice("smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat".split()) + "." + t.mangled, t, ints(t), ints(t))
        case 9:
            name = rng.choice(["ctlz", "cttz", "abs", "ctpop", "bitreverse"] + ["bswap"] * (t.bits % 16 == 0))
            return call(f"{name}.{t.mangled}", t, ints(t), extra=", i1 false" * (name in ("ctlz", "cttz", "abs")))
        case 10:
            return call(rng.choice(["fshl.", "fshr."]) + t.mangled, t, ints(t), ints(t), ints(t))
        case 11:
            name, field = rng.choice("sadd uadd ssub usub smul umul".split()), rng.randrange(2)
            both = f"{{{t}, {mask}}}"
            code = f"%p = call {both} @llvm.{name}.with.overflow.{t.mangled}({t} %a, {t} %b)\n%r = extractvalue {both} %p, {field}"
            return [t, mask][field], [ints(t), ints(t)], code
        case 12:
            return binary(rng.choice("fadd fsub fmul fdiv frem".split()), f, reals(f), reals(f, REALS[1:]))
        case 13:
            return binary("fcmp " + rng.choice("oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une".split()), mask, reals(f, odd), reals(f, odd))
        case 14 if t.bits <= 128:  # llc gets wider ones wrong
            return cast(rng.choice(["sitofp", "uitofp"]), ints(t), f)
        case 15 if t.bits >= 13:
            return cast("fptosi", reals(f), t) if rng.random() < 0.5 else cast("fptoui", reals(f, [x for x in REALS if x >= 0]), t)
        case 16 if t.bits <= 64:
            return call(f"{rng.choice(['fptosi', 'fptoui'])}.sat.{t.mangled}.{f.mangled}", t, reals(f, odd))
        case 17 if (to := f.of(rng.choice(formats))).bits != f.bits:
            return cast("fpext" if to.bits > f.bits else "fptrunc", reals(f), to)
        case 18:
            if rng.random() < 0.3:
                return call(f"is.fpclass.{f.mangled}", mask, reals(f, odd), extra=f", i32 {rng.randrange(1024)}")
            if rng.random() < 0.5:
                return call(rng.choice("fabs floor ceil trunc rint round".split()) + "." + f.mangled, f, reals(f))
            return call(rng.choice("copysign maxnum minnum".split()) + "." + f.mangled, f, reals(f), reals(f))
        case 19 | 20 if lanes:
            to = Type(t.element, rng.choice([2, 4, 8, 16, lanes]))
            start, picks = rng.randrange(lanes), iter(range(to.lanes))
            pattern = rng.choice([lambda at: rng.randrange(2 * lanes), lambda at: rng.randrange(lanes), lambda at: at + start, lambda at: at // 2 + at % 2 * lanes])
            picks = to.of("i32").constant(lambda: pattern(next(picks)) % (2 * lanes))
            return to, [ints(t), ints(t)], f"%r = shufflevector {t} %a, {t} %b, {to.of('i32')} {picks}"
        case 21 if lanes:
            lane, at = Type(t.element, 0), rng.randrange(lanes)
            index, position = rng.choice(["%b", at]), (Type("i32", 0), at)
            if rng.random() < 0.5:
                return lane, [ints(t), position], f"%r = extractelement {t} %a, i32 {index}"
            return t, [ints(t), position, ints(lane)], f"%r = insertelement {t} %a, {lane} %c, i32 {index}"
        case 22 if lanes:
            return call(f"vector.reduce.{rng.choice('add mul and or xor smax umin'.split())}.{t.mangled}", Type(t.element, 0), ints(t))
        case 23 if lanes:
            return cast("bitcast", ints(t), Type(f"i{t.total}", 0))
    return operation(rng)


def modules(seed):
    rng = random.Random(seed)
    attributes = f'"target-features"="{rng.choice(FEATURES)}"'
    functions, calls, declarations = [], [], []
    for number in range(150):
        result, arguments, code = operation(rng)
        parameters = ", ".join(f"{t} %{'abc'[at]}" for at, (t, _) in enumerate(arguments))
        given = ", ".join(f"{t} {value}" for t, value in arguments)
        functions.append(f"; {given}\ndefine {result} @f{number}({parameters}) {attributes} {{\n{code}\nret {result} %r\n}}\n")
        declarations.append(f"declare {result} @f{number}({parameters})\n")
        stored = result.of(f"i{-(-result.bits // 8) * 8}") if result.element[0] == "i" else result
        convert = "zext" if stored.bits != result.bits else "bitcast"
        calls.append(f"%r{number} = call {result} @f{number}({given})\n%s{number} = {convert} {result} %r{number} to {stored}\n")
        calls.append(f"store {stored} %s{number}, ptr @out, align 1\ncall void @show(i32 {stored.total // 8})\n")
    main = f"@out = external global [1024 x i8]\ndeclare void @show(i32)\ndefine i32 @main() {attributes} {{\n{''.join(calls)}ret i32 0\n}}\n"
    return functions, "".join(declarations) + main


SHOW = 'int printf(const char *, ...); unsigned char out[1024]; void show(int n) { while (n--) printf("%02x", out[n]); printf("\\n"); }'


def main():
    ours, llc, first, count = Path(sys.argv[1]).resolve(), sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
    differences = compared = 0
    with tempfile.TemporaryDirectory() as folder:
        run = lambda *command: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout
        Path(folder, "show.c").write_text(SHOW)
        run("cc", "-c", "show.c")
        for seed in range(first, first + count):
            functions, caller = modules(seed)
            Path(folder, "callee.ll").write_text("".join(functions))
            Path(folder, "caller.ll").write_text(caller)
            compile_with = lambda name, *command: [run(*command, "-filetype=obj", f"{part}.ll", "-o", f"{part}.{name}.o") for part in ("callee", "caller")]
            try:
                compile_with("llc", llc, "-O0", "-relocation-model=pic")
            except subprocess.CalledProcessError:
                print(f"seed {seed}: skipped, as llc fails")
                continue
            compile_with("ours", ours, *sys.argv[5:])
            compared += len(functions)
            results = []
            for callee, caller in [("llc", "llc"), ("ours", "llc"), ("llc", "ours")]:
                run("cc", f"callee.{callee}.o", f"caller.{caller}.o", "show.o", "-lm")
                results.append(run("./a.out").split())
            for function, expected, as_callee, as_caller in zip(functions, *results, strict=True):
                if not expected == as_callee == as_caller:
                    differences += 1
                    print(f"seed {seed}: {function}  llc    {expected}\n  callee {as_callee}\n  caller {as_caller}")
    print(f"{differences} differences in {compared} operations")
    sys.exit(differences > 0)


main()
