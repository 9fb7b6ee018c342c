; RUN: ll-opt -S %s
; CHECK: alloca
; RUN: ll-opt -S -O0 %s
; CHECK: alloca
; RUN: ll-opt -S -passes='module(function(sroa<modify-cfg>,instcombine)),verify' %s
; CHECK: ret i32 42
; RUN: ll-opt -S -passes='default<Os>' < %s
; CHECK: ret i32 42
; RUN: ll-opt -S -instcombine -mem2reg %s
; CHECK: shl i32 21, 1
; RUN: ll-opt -O1 -globalopt -enable-tbaa -tbaa -relocation-model=static -mcpu=x86-64 -mattr=+sse2 %s -o out.bc && ll-dis out.bc -o -
; CHECK: ret i32 42
; RUN: ll-opt -passes=mem2reg,dce,instcombine --print-after-all -disable-output %s
; CHECK: ; *** After mem2reg on @main ***
; CHECK: mul i32 21, 2
; CHECK: ; *** After instcombine on @main ***
; CHECK: ret i32 42
; CHECK-NOT: After dce
; RUN: ll-opt --print-passes
; CHECK: loop-rotate
; RUN: ll-opt -passes=sroa,gnv %s -o never.bc || ! test -e never.bc
; CHECK: ll-opt: error: there is no pass `gnv`; --print-passes lists them
; RUN: ll-opt -passes='function(gvn' %s
; EXIT: 1
; CHECK: lacks a `)`
; RUN: ll-opt -passes=default %s
; EXIT: 1
; CHECK: needs a level
; RUN: ll-c -O3 -filetype=exe %s -o program && ./program
; EXIT: 42
define i32 @main() {
  %x = alloca i32
  store i32 21, ptr %x
  %v = load i32, ptr %x
  %r = mul i32 %v, 2
  ret i32 %r
}
; ---
; The result does not depend on the number of threads.
; RUN: for n in $(seq 300); do sed -n "/^define/,\$ { s/NAME/f$n/; s/CALLEE/f$((n / 2))/; p }" %s; done > many.ll && echo 'declare i32 @f0(i32)' >> many.ll && ll-opt -O2 -j1 many.ll -o one.bc && ll-opt -O2 -j4 many.ll -o four.bc && cmp one.bc four.bc
define i32 @NAME(i32 %x) {
  %left = shl i32 %x, 5
  %right = lshr i32 %x, 27
  %rotated = or i32 %left, %right
  %r = call i32 @CALLEE(i32 %rotated)
  ret i32 %r
}
