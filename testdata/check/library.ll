; RUN: ! ll-i --check %s
; CHECK: `@printf` reads `%text` past its 2 initialised bytes: the string has no terminating zero
; RUN: ! ll-i --check %s 1
; CHECK: `@strlen` reads past the end of `@open`, which has 3 bytes
; RUN: ! ll-i --check %s 1 2
; CHECK: `@strcpy` writes 6 bytes at offset 0 of `%text`, which has 4 bytes
; RUN: ! ll-i --check %s 1 2 3
; CHECK: copies 3 bytes between places that are only 1 apart
; RUN: ! ll-i --check %s 1 2 3 4
; CHECK: the format of `@printf` needs more arguments than the 0 that follow it
; RUN: ! ll-i --check %s 1 2 3 4 5
; CHECK: `@sprintf` writes 6 bytes at offset 0 of `%text`
; RUN: ll-i --check %s 1 2 3 4 5 6
; CHECK: abc
@format = constant [3 x i8] c"%s\00"
@bounded = constant [5 x i8] c"%.3s\00"
@open = constant [3 x i8] c"abc"
@long = constant [6 x i8] c"hello\00"
declare i32 @printf(ptr, ...)
declare i32 @sprintf(ptr, ptr, ...)
declare i64 @strlen(ptr)
declare ptr @strcpy(ptr, ptr)
define i32 @main(i32 %count) {
entry:
  %text = alloca [4 x i8]
  store i16 16705, ptr %text
  switch i32 %count, label %fine [
    i32 1, label %unset  i32 2, label %unended  i32 3, label %copy  i32 4, label %overlap  i32 5, label %few  i32 6, label %print ]
unset:
  call i32 (ptr, ...) @printf(ptr @format, ptr %text)
  ret i32 0
unended:
  call i64 @strlen(ptr @open)
  ret i32 0
copy:
  call ptr @strcpy(ptr %text, ptr @long)
  ret i32 0
overlap:
  %second = getelementptr i8, ptr %text, i64 1
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %text, i64 3, i1 false)
  ret i32 0
few:
  call i32 (ptr, ...) @printf(ptr @format)
  ret i32 0
print:
  call i32 (ptr, ptr, ...) @sprintf(ptr %text, ptr @format, ptr @long)
  ret i32 0
fine:
  call i32 (ptr, ...) @printf(ptr @bounded, ptr @open)
  ret i32 0
}
