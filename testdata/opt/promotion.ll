; A variable becomes a phi where its stores meet.
; RUN: ll-opt -mem2reg -verify-each -S %s
; CHECK: %x = phi i32
; CHECK: ret i32 %x
; CHECK-NOT: alloca
define i32 @f(i1 %c) {
entry:
  %x = alloca i32
  store i32 1, ptr %x
  br i1 %c, label %then, label %end
then:
  store i32 2, ptr %x
  br label %end
end:
  %r = load i32, ptr %x
  ret i32 %r
}
; ---
; Volatile, atomic and escaping variables stay in memory.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: store volatile i32 1, ptr %a
; CHECK: store atomic i32 2, ptr %b
; CHECK: store i32 3, ptr %c
; CHECK: call void @keep(ptr %c)
; CHECK: load i32, ptr %c
declare void @keep(ptr)
define i32 @f() {
  %a = alloca i32
  %b = alloca i32
  %c = alloca i32
  store volatile i32 1, ptr %a
  store atomic i32 2, ptr %b seq_cst, align 4
  store i32 3, ptr %c
  call void @keep(ptr %c)
  %r = load i32, ptr %c
  ret i32 %r
}
; ---
; A struct is followed through a copy, and through being read as one integer.
; RUN: ll-opt -passes=sroa,instcombine -verify-each -S %s
; CHECK: ret i32 %b
; CHECK-NOT: alloca
define i32 @f(i32 %a, i32 %b) {
  %first = alloca { i32, i32 }
  %second = alloca { i32, i32 }
  store i32 %a, ptr %first
  %field = getelementptr { i32, i32 }, ptr %first, i32 0, i32 1
  store i32 %b, ptr %field
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %first, i64 8, i1 false)
  %both = load i64, ptr %second
  %high = lshr i64 %both, 32
  %r = trunc i64 %high to i32
  ret i32 %r
}
; ---
; Unions, vectors and fills keep their bytes.
; RUN: ll-opt -passes=sroa -verify-each %s | ll-dis | tee out.ll && ll-i out.ll
; CHECK-NOT: alloca
; CHECK: 3f800000 abababab0201abab 2.5
@format = constant [14 x i8] c"%x %lx %.1f\0A\00\00"
declare i32 @printf(ptr, ...)
define i32 @main() {
  %u = alloca float
  store float 1.0, ptr %u
  %bits = load i32, ptr %u
  %bytes = alloca [8 x i8]
  call void @llvm.memset.p0.i64(ptr %bytes, i8 171, i64 8, i1 false)
  %third = getelementptr i8, ptr %bytes, i64 2
  store i16 513, ptr %third
  %word = load i64, ptr %bytes
  %v = alloca [2 x double]
  store <2 x double> <double 1.5, double 2.5>, ptr %v
  %lane = getelementptr double, ptr %v, i64 1
  %d = load double, ptr %lane
  call i32 (ptr, ...) @printf(ptr @format, i32 %bits, i64 %word, double %d)
  ret i32 0
}
; ---
; On a big-endian target the first byte is the highest.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK-NOT: ret i8 2
target datalayout = "E"
define i8 @f() {
  %x = alloca i16
  store i16 258, ptr %x
  %r = load i8, ptr %x
  ret i8 %r
}
