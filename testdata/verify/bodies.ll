define i8 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = add i8 1, 2
  br label %b
b:
  ret i8 %x ; ERROR: `%x` is defined in `%a`, but `%b` can be reached from `%0` without
}
; ---
define void @f() {
  %x = add i8 %y, 1 ; ERROR: `%y` is used before its definition
  %y = add i8 1, 1
  ret void
}
; ---
define void @f() {
  %x = add i8 %x, 1 ; ERROR: used in its own definition
  ret void
}
; ---
define void @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %x = phi i8 [ 1, %a ] ; ERROR: needs an entry for each jump from `%0`
  ret void
}
; ---
define void @f() {
  br label %b
a:
  ret void
b:
  %x = phi i8 [ 1, %0 ], [ 2, %a ] ; ERROR: has an entry for `%a` without a jump
  ret void
}
; ---
define void @f() {
  br label %b
b:
  %x = add i8 1, 1
  %y = phi i8 [ 1, %0 ] ; ERROR: must come before the other instructions
  ret void
}
; ---
define void @f() {
top:
  br label %top ; ERROR: nothing may jump to the entry block
}
; ---
define void @f() {
  ret i8 0 ; ERROR: this returns `i8`, but the function's result is `void`
}
; ---
define void @f() {
  %x = fadd i8 1, 2 ; ERROR: `fadd` does not work on `i8`
  ret void
}
; ---
define void @f() {
  br i8 1, label %a, label %a ; ERROR: where `i1` is needed
a:
  ret void
}
; ---
define void @f() {
  switch i8 0, label %a [ i8 1, label %a i8 1, label %a ] ; ERROR: two cases for 1
a:
  ret void
}
; ---
define void @f() {
  %x = load atomic i24, ptr null acquire, align 4 ; ERROR: a power of two in bytes
  ret void
}
; ---
define void @f() {
  store atomic i8 0, ptr null acquire, align 1 ; ERROR: cannot be `acquire`
  ret void
}
; ---
define void @f(i32 %i) {
  %x = getelementptr { i8 }, ptr null, i32 0, i32 %i ; ERROR: these indices do not lead into
  ret void
}
; ---
define void @f() {
  call void (i8) @f() ; ERROR: this call has 0 arguments, but its type takes 1
  ret void
}
; ---
define void @f() {
  musttail call void @f() ; ERROR: must be followed by a `ret`
  unreachable
}
; ---
define void @f() {
  call void asm "", "r"() ; ERROR: the constraints take 1 arguments
  ret void
}
; ---
define void @f(i1 %c) {
  %x = call i8 @llvm.ctlz.i8(i8 1, i1 %c) ; ERROR: must be a literal number
  ret void
}
; ---
declare void @llvm.trap(i8)
define void @f() {
  call void @llvm.trap(i8 1) ; ERROR: `llvm.trap` is declared wrongly
  ret void
}
; ---
declare void @llvm.trap()
define void @f() {
  store ptr @llvm.trap, ptr null ; ERROR: can only be called
  ret void
}
; ---
declare i32 @p(...)
define void @f() personality ptr @p {
  invoke void @f() to label %a unwind label %a ; ERROR: must unwind to a block that starts with a pad
a:
  ret void
}
; ---
declare i32 @p(...)
define void @f() personality ptr @p {
  %x = invoke i32 (...) @p() to label %a unwind label %b
a:
  ret void
b:
  %e = landingpad i8 cleanup
  %y = add i32 %x, 1 ; ERROR: `%x` is defined in `%0`
  ret void
}
; ---
declare i32 @p(...)
define void @f() personality ptr @p {
  br label %b
b:
  %e = landingpad i8 cleanup ; ERROR: only by the unwind edge
  ret void
}
; ---
define void @f() {
  %x = load i8, ptr null, !range !{i8 0, i8 4, i8 4, i8 8} ; ERROR: neither overlap nor touch
  ret void
}
; ---
define void @f() {
  store i8 0, ptr null, !nonnull !{} ; ERROR: `!nonnull` does not apply
  ret void
}
; ---
define void @f() {
  store i8 0, ptr null, !tbaa !{!0, !0, i64 4} ; ERROR: must be zero once it reaches a scalar
  ret void
}
!0 = !{!"char", !{!"root"}, i64 0}
; ---
; Unreachable code may use anything.
; RUN: ll-as %s
define void @f() {
  ret void
dead:
  %x = add i8 %x, %y
  %y = add i8 1, 1
  br label %dead
}
; ---
declare void @p()
define void @f() personality ptr @p {
  invoke void @p() to label %done unwind label %a
a:
  %first = cleanuppad within none [] ; ERROR: cannot handle each other's exceptions
  cleanupret from %first unwind label %b
b:
  %second = cleanuppad within none []
  cleanupret from %second unwind label %a
done:
  ret void
}
; ---
declare void @p()
define void @f() personality ptr @p {
  ret void
a:
  %first = cleanuppad within %second [] ; ERROR: nested within itself
  unreachable
b:
  %second = cleanuppad within %first []
  unreachable
}
