; Poison is followed through memory, an argument and a result.
; RUN: ! ll-i --check %s
; CHECK: case.ll:19:3: error: this branch depends on poison
; CHECK: case.ll:13:3: note: the poison was made here: this `add nsw` had a signed overflow
define i1 @is_negative(ptr %p, i32 %limit) {
  %v = load i32, ptr %p
  %r = icmp slt i32 %v, %limit
  ret i1 %r
}
define i32 @main(i32 %count) {
entry:
  %slot = alloca i32
  %sum = add nsw i32 2147483647, %count
  store i32 %sum, ptr %slot
  %copy = alloca i32
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %slot, i64 4, i1 false)
  %negative = call i1 @is_negative(ptr %copy, i32 0)
  %both = and i1 %negative, true
  br i1 %both, label %end, label %end
end:
  ret i32 0
}
; ---
; RUN: ! ll-i --check %s
; CHECK: the divisor of this `udiv` depends on an uninitialised value
; CHECK: it was read from `%unset` before anything was stored there
; RUN: ! ll-i --check %s 1
; CHECK: this `srem` divides by zero
; RUN: ! ll-i --check %s 1 2
; CHECK: divides the most negative number by -1
; RUN: ! ll-i --check %s 1 2 3
; CHECK: the address of this `load` depends on poison
; CHECK: shifted by at least the width of its type
; RUN: ! ll-i --check %s 1 2 3 4
; CHECK: this calls `@takes_two` as `i32 (i32)`, but its type is `i32 (i32, i32)`
; RUN: ! ll-i --check %s 1 2 3 4 5
; CHECK: the exit status depends on poison
; CHECK: the operand of this `fptosi` did not fit its result
; RUN: ! ll-i --check %s 1 2 3 4 5 6
; CHECK: the program has reached `unreachable`
@pointer = global ptr @takes_two
define i32 @takes_two(i32 %a, i32 %b) { ret i32 %a }
define i32 @main(i32 %count) {
entry:
  %unset = alloca i32
  %zero = sub i32 %count, %count
  switch i32 %count, label %nowhere [
    i32 1, label %divisor  i32 2, label %by.zero  i32 3, label %overflow  i32 4, label %address  i32 5, label %signature
    i32 6, label %status ]
divisor:
  %v = load i32, ptr %unset
  udiv i32 1, %v
  ret i32 0
by.zero:
  srem i32 1, %zero
  ret i32 0
overflow:
  %minus.one = sub i32 2, %count
  sdiv i32 -2147483648, %minus.one
  ret i32 0
address:
  %far = shl i32 %count, 3
  %index = lshr i32 0, %far
  %element = getelementptr i8, ptr @pointer, i32 %index
  load i8, ptr %element
  ret i32 0
signature:
  %callee = load ptr, ptr @pointer
  call i32 %callee(i32 1)
  ret i32 0
status:
  %large = fptosi double 1.0e10 to i32
  ret i32 %large
nowhere:
  unreachable
}
; ---
; No alarm for a bit field, an unused poison, a freeze, a buffer that the library fills, or a jump out of a callback.
; RUN: ll-i --check %s
; EXIT: 42
@format = constant [3 x i8] c"%d\00"
@context = global [64 x i64] zeroinitializer
declare i32 @sprintf(ptr, ptr, ...)
declare i32 @atoi(ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32)
declare void @qsort(ptr, i64, i64, ptr)
define i32 @compare(ptr %a, ptr %b) {
  %local = alloca [2 x i32]
  call void @longjmp(ptr @context, i32 1)
  unreachable
}
define i32 @main(i32 %count) {
entry:
  %field = alloca i8
  %text = alloca [16 x i8]
  %old = load i8, ptr %field
  %cleared = and i8 %old, -16
  %new = or i8 %cleared, 2
  %low = and i8 %new, 15
  %is.two = icmp eq i8 %low, 2
  %poison = add nsw i32 2147483647, %count
  %chosen = select i1 %is.two, i32 42, i32 %poison
  call i32 (ptr, ptr, ...) @sprintf(ptr %text, ptr @format, i32 %chosen)
  %again = call i32 @_setjmp(ptr @context)
  %first = icmp eq i32 %again, 0
  br i1 %first, label %sort, label %test
sort:
  call void @qsort(ptr %text, i64 2, i64 1, ptr @compare)
  ret i32 1
test:
  %fixed = freeze i32 %poison
  switch i32 %fixed, label %end []
end:
  %r = call i32 @atoi(ptr %text)
  ret i32 %r
}
