; Text need not be laid out as a printer would: the outline has to notice when its guess is wrong.
; RUN: ll-dis %s -o -
; CHECK: @a = global i8 1
; CHECK: @b = global [12 x i8] c"\0A@c = global"
; CHECK: define i8 @one() {
; CHECK: define { i8 } @two(i8 %"}") {
; CHECK: ret { i8 } { i8 2 }
; CHECK-NOT: @hidden
@a = global i8 1 @b = global [12 x i8] c"
@c = global"
/*
define void @hidden() {
}
*/ define i8 @one() { ret i8 1 }
  define { i8 }
  @two(i8 %"}") ; }
  { ret { i8 } { i8 2
} }
; ---
; Nodes that become equal through forward references are merged; one that holds itself turns distinct.
; RUN: ll-as %s -o - | ll-dis
; CHECK: !list = !{!0, !0, !2, !3}
; CHECK: !2 = distinct !{!2}
; CHECK: !3 = !{!4}
; CHECK: !4 = !{!3}
!list = !{!10, !20, !30, !40}
!10 = !{!11}
!20 = !{!4000000}
!11 = !{i8 1}
!4000000 = !{i8 1}
!30 = !{!30}
!40 = !{!41}
!41 = !{!40}
; ---
; Constants are folded, and missing alignments come from the data layout.
; RUN: ll-as %s -o - | ll-dis
; CHECK: @same = global ptr @g
; CHECK: @sum = global i8 44
; CHECK: @bits = global i32 1065353216
; CHECK: @lane = global i8 7
; CHECK: @swapped = global i64 add (i64 ptrtoint (ptr @g to i64), i64 3)
; CHECK: alloca i64, align 16
; CHECK: load i64, ptr %1, align 2
target datalayout = "i64:16:128"
@g = global i8 u0xFF
@same = global ptr getelementptr ([4 x i8], ptr @g, i32 0, i64 0)
@sum = global i8 add (i8 200, i8 100)
@bits = global i32 bitcast (float 1.0 to i32)
@lane = global i8 extractelement (<2 x i8> <i8 6, i8 7>, i32 1)
@swapped = global i64 add (i64 1, i64 add (i64 ptrtoint (ptr @g to i64), i64 2))
define void @f() {
  alloca i64
  load i64, ptr %1
  ret void
}
; ---
; An intrinsic needs no declaration and no type suffix. A block's use-list order shows in its predecessors.
; RUN: ll-as %s -o - | ll-dis
; CHECK: ; preds = %a, %b
; CHECK: call i8 @llvm.umax.i8(i8 1, i8 2)
; CHECK: declare i8 @llvm.umax.i8(i8, i8) #0
define i8 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %join
b:
  br label %join
join:
  %m = call i8 @llvm.umax(i8 1, i8 2)
  ret i8 %m
  uselistorder label %join, { 1, 0 }
}
