; Each function's error is given, with the other place involved.
; RUN: ! ll-as %s
; CHECK: case.ll:16:1: error: the block `%entry` has no terminator
; CHECK:    16 | next:
; CHECK:       | ^^^^
; CHECK: case.ll:15:3: note: it needs one after this
; CHECK: case.ll:26:3: error: `%v` is defined in `%then`, but `%join` can be reached from `%entry` without
; CHECK: case.ll:23:3: note: `%v` is defined here
; RUN: ! CLICOLOR_FORCE=1 ll-as %s 2> coloured && tr '\033' E < coloured
; CHECK: E[1;31merror:
; RUN: ! CLICOLOR_FORCE=1 NO_COLOR=1 ll-as %s 2> plain && tr '\033' E < plain
; CHECK-NOT: E[
define void @first() {
entry:
  %slot = alloca i32
next:
  ret void
}
define i32 @second(i1 %c) {
entry:
  br i1 %c, label %then, label %join
then:
  %v = add i32 1, 2
  br label %join
join:
  ret i32 %v
}
; ---
; Valid, and almost surely wrong.
; RUN: ll-as %s
; CHECK: warning: this calls `@twice` as `i32 (i64)`, but its type is `i32 (i32)`
; CHECK: note: `@twice` is declared here
; CHECK: warning: this passes a `float` to `@printf`, which reads a `double`
; CHECK: help: a variadic function is called with its whole type: `call i32 (ptr, ...) @printf(...)`
; CHECK: warning: this call has another calling convention than `@twice`
; CHECK-NOT: `@old`
declare i32 @printf(ptr, ...)
declare i32 @twice(i32)
declare i32 @old(...)
define void @f() {
  call i32 @twice(i64 1)
  call i32 (ptr, ...) @printf(ptr null, float 1.0)
  call i32 @printf(ptr null, double 1.0)
  call fastcc i32 @twice(i32 1)
  call i32 (i32, ...) @old(i32 1)
  ret void
}
; ---
; Files as editors save them. The caret stays under its word, past a tab, an accent and a wide letter.
; RUN: printf '; é\r\n@"é日" =\tglobl i32 0  ' > é.ll && ! ll-as é.ll
; CHECK: é.ll:2:9: error:
; CHECK:       |         	^^^^^
; CHECK: did you mean `global`?
