@x = appending global i8 0 ; ERROR: only a variable that is an array
; ---
@x = common global i8 1 ; ERROR: must be zero
; ---
@a = alias i8, ptr @b ; ERROR: aliases cannot form a cycle
@b = alias i8, ptr @a
; ---
@x = external global i8
@a = alias i8, ptr @x ; ERROR: must point to a definition
; ---
@llvm.global_ctors = appending global [0 x i8] zeroinitializer ; ERROR: must be `{ i32, ptr, ptr }`
; ---
declare void @f(i8 nonnull) ; ERROR: `nonnull` does not apply to `i8`
; ---
declare void @f(i8 zeroext signext) ; ERROR: contradict each other
; ---
declare void @f() optnone ; ERROR: `optnone` needs `noinline`
; ---
declare void @f() "frame-pointer"="some" ; ERROR: is not a value of the attribute
; ---
declare void @f(token) ; ERROR: only an intrinsic can take or return `token`
; ---
!llvm.module.flags = !{!0, !1}
!0 = !{i32 1, !"a", i32 1}
!1 = !{i32 1, !"a", i32 2} ; ERROR: the flag "a" is given twice
; ---
; RUN: chain() { echo '@a0 = global i8 0'; seq $1 | awk '{ print "@a" $1 " = alias i8, ptr @a" $1 - 1 }'; }; chain 1001 | ll-as -o long.bc && chain 1002 | ll-as -o longer.bc
; EXIT: 1
; CHECK: :1003:1: error: an alias cannot lead through more than 1000 others
