# Checks that need more than Rust and cc, or that take long. `cargo test` needs none of them.

llvm := env("LLVM_BIN", "/usr/lib/llvm-22/bin")
bin := env("LL_BIN", "target/release")

[private]
default:
    @just --list

# Build the tools, unless LL_BIN names a folder that has them
[private]
tools:
    [ -n "${LL_BIN:-}" ] || cargo build --release

# ll-c compiles its own IR, and the result must compile that IR to the same bytes
bootstrap level="0" rustc_level="3": tools
    #!/bin/sh
    set -eux
    out=target/bootstrap
    CARGO_PROFILE_RELEASE_OPT_LEVEL={{ rustc_level }} cargo rustc --release --target-dir $out -p ll-tools --bin ll-c -- --emit=llvm-bc=$out/ll-c.bc
    {{ bin }}/ll-c -O{{ level }} -filetype=obj $out/ll-c.bc -o $out/first.o
    cc $out/first.o "$(ls -t $out/release/build/libmimalloc-sys-*/out/libmimalloc.a | head -n 1)" -lm -o $out/ll-c
    $out/ll-c -O{{ level }} -filetype=obj $out/ll-c.bc -o $out/second.o
    cmp $out/first.o $out/second.o

# What ll-c prints for a module must assemble to the instructions that it encodes
same-instructions module:
    LL_COMPARED_IR="{{ absolute_path(module) }}" cargo test --profile quick -p ll-tools --test same_instructions -- --nocapture

# Debug C, C++ and Rust in gdb, and verify their DWARF (needs gdb, clang, llvm-dwarfdump and FileCheck)
debugger: tools
    crates/codegen/tests/debugger/check {{ bin }}/ll-c {{ llvm }} -O0

# Random operations on unusual types must give llc's results, with calls between its code and ours (needs llc)
compare-with-llc first="1" count="40" level="0": tools
    crates/codegen/tests/compare_with_llc.py {{ bin }}/ll-c {{ llvm }}/llc {{ first }} {{ count }} -O{{ level }}

# Random programs must print the same at -O0, -O2 and -O3, in the JIT and in the interpreter; and through `llc`, if given
soak seeds="0..100000" llc="":
    LL_SEEDS={{ seeds }} {{ if llc == "" { "" } else { "LL_LLC=" + llc } }} cargo test --profile quick -p ll-tools --test generated -- --nocapture every_way

# Fuzz one of the parsers, `text`, `bitcode` or `assembly`, and all that follows it (installs cargo-fuzz; needs c++)
fuzz kind seconds="1200": tools
    command -v cargo-fuzz || cargo install --locked cargo-fuzz
    tools/fuzz/run {{ bin }} {{ kind }} {{ seconds }}

# Time and memory must grow linearly on extreme modules (needs python3, and some gigabytes of memory and disk)
scale pattern="" share="1": tools
    tools/tests/scale {{ bin }} '{{ pattern }}' {{ share }}

# Programs written with --llvm-version must run through llc 15, 16 and 19 (installs Debian's if there are none)
older-llvm +modules="testdata/hello.ll": tools
    for n in 15 16 19; do [ -x /usr/lib/llvm-$n/bin/llc ] || apt-get install -y llvm-$n; done
    tools/tests/clients/older-llvm {{ bin }} "15 16 19" {{ modules }}

# Time the tools beside LLVM's, and print the tables of docs/performance.md (needs python3, clang and LLVM 22)
bench pattern="": tools
    tools/bench/run {{ bin }} {{ llvm }} '{{ pattern }}'

# Write tools/startup/order.ld afresh, from what a short run of ll-i executes (needs valgrind)
startup-order: tools
    tools/startup/record {{ bin }} > target/order.ld
    mv target/order.ld tools/startup

# GHC must build a working program with ll-opt and ll-c (installs Debian's ghc if there is none)
ghc: tools
    command -v ghc || apt-get install -y ghc
    tools/tests/clients/ghc {{ bin }}

# A C project must build under `make -j`, and to the same bytes anywhere (needs make and clang)
make-project: tools
    tools/tests/clients/make-project {{ bin }} {{ llvm }}/clang

# A tarball and a .deb in target/dist, with manual pages and completions (needs dpkg-deb)
dist: tools
    tools/dist {{ bin }} target/dist
