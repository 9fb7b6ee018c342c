; Aggregates as values: through phis, selects and calls, whether they fit in registers or not.
; PROGRAM
; OUT: 1 2.5 9 12
%pair = type {i8, {double, i1}}
@format = private constant [13 x i8] c"%d %g %d %d\0A\00"
declare i32 @printf(ptr, ...)

define [100 x i32] @bump([100 x i32] %old) {
  %last = extractvalue [100 x i32] %old, 99
  %more = add i32 %last, 3
  %new = insertvalue [100 x i32] %old, i32 %more, 99
  ret [100 x i32] %new
}

define i32 @main() {
entry:
  br label %loop
loop:
  %turn = phi i32 [0, %entry], [%next, %loop]
  %a = phi %pair [{i8 1, {double, i1} {double 2.5, i1 true}}, %entry], [%b, %loop]
  %b = phi %pair [zeroinitializer, %entry], [%a, %loop]
  %before = phi [100 x i32] [zeroinitializer, %entry], [%array, %loop]
  %array = call [100 x i32] @bump([100 x i32] %before)
  %next = add i32 %turn, 1
  %done = icmp eq i32 %next, 4
  br i1 %done, label %exit, label %loop
exit:
  %chosen = select i1 %done, %pair %b, %pair %a
  %byte = extractvalue %pair %chosen, 0
  %wide = zext i8 %byte to i32
  %real = extractvalue %pair %chosen, 1, 0
  %old = extractvalue [100 x i32] %before, 99
  %new = extractvalue [100 x i32] %array, 99
  call i32 (ptr, ...) @printf(ptr @format, i32 %wide, double %real, i32 %old, i32 %new)
  ret i32 0
}
; ---
; A large array is copied, not taken apart.
; RUN: ll-c %s && test "$(wc -l < case.s)" -lt 60 && cat case.s
; CHECK: memcpy
define void @copy(ptr %to, ptr %from) {
  %all = load [16384 x i8], ptr %from
  store [16384 x i8] %all, ptr %to
  ret void
}
