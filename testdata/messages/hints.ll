define i32 @f(i32 %x) {
  %y = addd i32 %x, 1 ; ERROR: did you mean `add`?
  ret i32 %y
}
; ---
define i32 @f(i32 %x) {
  %y = div i32 %x, 2 ; ERROR: `sdiv` for signed integers
  ret i32 %y
}
; ---
define i32 @f(i32 %count) {
  ret i32 %cuont ; ERROR: did you mean `%count`?
}
; ---
@total = global i32 0
define ptr @f() {
  ret ptr %total ; ERROR: did you mean `@total`?
}
; ---
declare i32 @puts(ptr)
define void @f() {
  call i32 @putz(ptr null) ; ERROR: did you mean `@puts`?
  ret void
}
; ---
define void @f() nounwnid { ; ERROR: did you mean `nounwind`?
  ret void
}
; ---
define i1 @f(i32 %x) {
  %c = icmp stl i32 %x, 0 ; ERROR: did you mean `slt`?
  ret i1 %c
}
; ---
define int @f() { ; ERROR: as in `i32`
  ret i32 0
}
; ---
define i32 @f(i32 %x) {
  %y = add %x, 1 ; ERROR: put its type before it
  ret i32 %y
}
; ---
define i32 @f() {
  %x = 5 ; ERROR: never to a bare value
  ret i32 %x
}
; ---
define i32 @f(i32 %x) {
  %y = add i32 %x, 1
  %y = add i32 %x, 2 ; ERROR: note: it was first defined here
  ret i32 %y
}
; ---
define i32 @f() {
  %slot = alloca i32
  ret i32 %slot ; ERROR: `load` that first
}
; ---
@s = constant [3 x i8] c"ab" ; ERROR: no zero is added at the end
; ---
@s = constant [3 x i8] c“ab\00” ; ERROR: curly quote
; ---
define void @f() {
  // nothing ; ERROR: a comment starts with `;`
  ret void
}
; ---
define i32 @f(i1 %c) {
entry:
  br i1 %c, label %then, label %end
then:
  br label %end
end:
  %r = phi i32 [ 1, %then ] ; ERROR: add `[ value, %entry ]`
  ret i32 %r
}
