; Bitcode has LLVM's magic number, is the same with any number of threads, and may come in a wrapper.
; RUN: ll-as -j1 %s -o one.bc && ll-as -j3 %s -o many.bc && cmp one.bc many.bc && od -An -tx1 -N4 one.bc
; CHECK: 42 43 c0 de
; RUN: size=$(wc -c < one.bc); { printf '\336\300\027\013\0\0\0\0\024\0\0\0'; printf "\\$(printf %o $((size % 256)))\\$(printf %o $((size / 256)))\\0\\0\\7\\0\\0\\1"; cat one.bc; } > wrapped.bc && ll-dis wrapped.bc -o -
; CHECK: @answer = global i32 42
; CHECK: ret i32 %value
; Cut short anywhere, it is refused with a message and no output.
; RUN: for size in $(seq 8 12 $(($(wc -c < one.bc) - 40))); do head -c $size one.bc > cut.bc; ll-dis cut.bc 2> message; [ $? = 1 ] && grep -q "cut.bc: error: " message && [ ! -e cut.ll ] || echo "wrong at $size"; done; echo finished
; CHECK: finished
; CHECK-NOT: wrong at

@answer = global i32 42

define i32 @main() {
  %value = load i32, ptr @answer
  ret i32 %value
}
; ---
; A local global keeps its summary, although its id depends on a file name that the text does not give.
; RUN: ll-as %s -o - | ll-dis
; CHECK: gv: (name: "count", summaries: (variable: (module: ^0, flags: (linkage: internal
@count = internal global i32 0
^0 = module: (path: "", hash: (0, 0, 0, 0, 0))
^1 = gv: (name: "count", summaries: (variable: (module: ^0, flags: (linkage: internal), varFlags: (readonly: 1))))
