; Removed constant expressions are computed in initializers, and become instructions in functions.
; RUN: ll-as %s -o - | ll-dis
; CHECK: @size = global i64 160
; CHECK: @chosen = global double -3.000000e+00
; CHECK: @lanes = global <2 x i16> <i16 255, i16 2>
; CHECK: @part = global i8 5
; CHECK: %constexpr = icmp eq ptr @weak, null
; CHECK: %constexpr1 = zext i1 %constexpr to i32
; CHECK: ret i32 %constexpr1
target datalayout = "i64:64"
@weak = extern_weak global i8
@size = global i64 mul (i64 ptrtoint (ptr getelementptr ({ i8, i64 }, ptr null, i32 1) to i64), i64 10)
@chosen = global double select (i1 icmp ne (ptr @size, ptr null), double sitofp (i8 ashr (i8 -6, i8 1) to double), double 0.0)
@lanes = global <2 x i16> zext (<2 x i8> <i8 -1, i8 2> to <2 x i16>)
@part = global i8 extractvalue ({ i8, i8 } insertvalue ({ i8, i8 } undef, i8 5, 1), 1)
define i32 @f() {
  ret i32 zext (i1 icmp eq (ptr @weak, ptr null) to i32)
}
; ---
; One that can divide by zero runs only on the edge that needs it.
; RUN: ll-as %s -o - | ll-dis
; CHECK: br i1 %c, label %0, label %other
; CHECK: phi i64 [ %constexpr, %0 ], [ 0, %other ]
; CHECK: %constexpr = udiv i64 1, ptrtoint (ptr @weak to i64)
@weak = extern_weak global i8
define i64 @f(i1 %c) {
entry:
  br i1 %c, label %join, label %other
other:
  br label %join
join:
  %x = phi i64 [ udiv (i64 1, i64 ptrtoint (ptr @weak to i64)), %entry ], [ 0, %other ]
  ret i64 %x
}
; ---
@g = global i64 mul (i64 ptrtoint (ptr @g to i64), i64 2) ; ERROR: its value here is not known before linking
