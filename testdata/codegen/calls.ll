; C calls these functions, and they call C.
; PROGRAM: asm obj
; LINK: %S/calls.c
; OUT: 3 -4 6 5 6 7.5 8
; OUT: 9 2
; OUT: 59.75
; OUT: 10
%big = type {i64, i64, i64}
declare void @c_mixed(ptr sret(%big), ptr byval(%big), i8 signext, i64, i64, i64, i128, <4 x i32>, x86_fp80, i64)
declare win64cc double @c_win64(i32, double, i32, float, i64)

define void @ir_mixed(ptr sret(%big) %out, ptr byval(%big) %s, i8 signext %c, i64 %x, i64 %y, i64 %z, i128 %w, <4 x i32> %v, x86_fp80 %l, i64 %last) {
  call void @c_mixed(ptr sret(%big) %out, ptr byval(%big) %s, i8 signext %c, i64 %x, i64 %y, i64 %z, i128 %w, <4 x i32> %v, x86_fp80 %l, i64 %last)
  ret void
}

define double @ir_sum(i32 %count, ...) {
entry:
  %list = alloca {i32, i32, ptr, ptr}
  call void @llvm.va_start(ptr %list)
  br label %loop
loop:
  %left = phi i32 [%count, %entry], [%fewer, %loop]
  %sum = phi double [0.0, %entry], [%more, %loop]
  %whole = va_arg ptr %list, i32
  %part = va_arg ptr %list, double
  %real = sitofp i32 %whole to double
  %term = fadd double %real, %part
  %more = fadd double %sum, %term
  %fewer = sub i32 %left, 1
  %done = icmp eq i32 %fewer, 0
  br i1 %done, label %exit, label %loop
exit:
  ret double %more
}

define win64cc double @ir_win64(i32 %a, double %b, i32 %c, float %d, i64 %e) {
  %result = call win64cc double @c_win64(i32 %a, double %b, i32 %c, float %d, i64 %e)
  ret double %result
}
; ---
; Ten million tail calls take no stack, even where the callee has more arguments.
; PROGRAM
; EXIT: 42
define tailcc i32 @few(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %exit, label %more
more:
  %r = tail call tailcc i32 @many(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i32 %n, i32 1)
  ret i32 %r
exit:
  %last = call i32 @forward(i32 5000000)
  ret i32 %last
}

define tailcc i32 @many(i64, i64, i64, i64, i64, i64, i64, i32 %n, i32 %step) {
  %less = sub i32 %n, %step
  %r = tail call tailcc i32 @few(i32 %less)
  ret i32 %r
}

define i32 @forward(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %exit, label %more
more:
  %less = sub i32 %n, 1
  %r = musttail call i32 @forward(i32 %less)
  ret i32 %r
exit:
  ret i32 42
}

define i32 @main() {
  %r = call tailcc i32 @few(i32 2500000)
  ret i32 %r
}
; ---
; -tailcallopt does the same for `fastcc`.
; RUN: ll-c -tailcallopt -filetype=exe %s && ./case
; EXIT: 7
define fastcc i32 @spin(i64, i64, i64, i64, i64, i64, i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %exit, label %more
more:
  %less = sub i32 %n, 1
  %r = tail call fastcc i32 @spin(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i32 %less)
  ret i32 %r
exit:
  ret i32 7
}

define i32 @main() {
  %r = call fastcc i32 @spin(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i32 10000000)
  ret i32 %r
}
; ---
; Each convention keeps the registers that it promises, and takes its arguments where LLVM puts them.
; PROGRAM: asm obj
; OUT: 1 2 3.5 18
@format = private constant [17 x i8] c"%ld %ld %g %ld\0A\00\00"
@seen = global i64 0
declare i32 @printf(ptr, ...)

define preserve_allcc void @careful() {
  call void asm sideeffect "xorl %esi, %esi; xorl %r9d, %r9d; xorps %xmm3, %xmm3", "~{rsi},~{r9},~{xmm3}"()
  ret void
}

define preserve_mostcc void @mostly_careful() {
  call void asm sideeffect "xorl %esi, %esi; xorl %r9d, %r9d", "~{rsi},~{r9}"()
  ret void
}

define ghccc void @haskell(i64 %base, i64 %stack, i64 %heap, i64 %r1) {
  %sum = add i64 %stack, %r1
  tail call ghccc void @continuation(i64 %base, i64 %sum, i64 %heap, i64 %r1)
  ret void
}

define ghccc void @continuation(i64 %base, i64 %stack, i64 %heap, i64 %r1) {
  %product = mul i64 %stack, %heap
  store i64 %product, ptr @seen
  ret void
}

define i32 @main() {
  %kept = call {i64, i64, double} asm "call careful@PLT; call mostly_careful@PLT", "={rsi},={r9},={xmm3},0,1,2,~{r11}"(i64 1, i64 2, double 3.5)
  %a = extractvalue {i64, i64, double} %kept, 0
  %b = extractvalue {i64, i64, double} %kept, 1
  %c = extractvalue {i64, i64, double} %kept, 2
  call ghccc void @haskell(i64 1, i64 2, i64 3, i64 4)
  %d = load i64, ptr @seen
  call i32 (ptr, ...) @printf(ptr @format, i64 %a, i64 %b, double %c, i64 %d)
  ret i32 0
}
; ---
; Values that C has no type for go where LLVM puts them, as seen from assembly.
; PROGRAM: asm obj
; OUT: 3 4.5 1 6
@format = private constant [13 x i8] c"%d %g %d %d\0A\00"
declare i32 @printf(ptr, ...)

module asm ".globl third_lane, third_float, last_bit, packed_i128"
module asm "third_lane: movl %edx, %eax; ret"
module asm "third_float: movaps %xmm0, %xmm2; ret"
module asm "last_bit: movzbl 208(%rsp), %eax; andl $1, %eax; ret"
module asm "packed_i128: movl 16(%rsp), %eax; ret"
declare i16 @third_lane(<3 x i16>)
declare fastcc {double, double, double} @third_float(double)
declare i32 @last_bit(<32 x i1>)
declare i32 @packed_i128(i64, i64, i64, i64, i64, i64, i64, {i128})

define i32 @main() {
  %lane = call i16 @third_lane(<3 x i16> <i16 1, i16 2, i16 3>)
  %a = zext i16 %lane to i32
  %three = call fastcc {double, double, double} @third_float(double 4.5)
  %b = extractvalue {double, double, double} %three, 2
  %top = bitcast i32 -2147483648 to <32 x i1>
  %c = call i32 @last_bit(<32 x i1> %top)
  %d = call i32 @packed_i128(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, {i128} {i128 6})
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, double %b, i32 %c, i32 %d)
  ret i32 0
}
; ---
; A result that goes through memory has its type's alignment there.
; PROGRAM: asm obj
; EXIT: 0
@address = global i64 1
module asm ".globl result; result: movq address@GOTPCREL(%rip), %rax; movq %rdi, (%rax); movq %rdi, %rax; ret"
declare <64 x i32> @result()

define i32 @main() {
  call <64 x i32> @result()
  %address = load i64, ptr @address
  %low = trunc i64 %address to i8
  %status = zext i8 %low to i32
  ret i32 %status
}
; ---
; `setjmp` returns twice, and so does its built-in cousin.
; PROGRAM: jit asm obj
; OUT: 3 0
; OUT: 3 5
; OUT: 4 0
; OUT: 4 1
@format = private constant [7 x i8] c"%d %d\0A\00"
@buffer = global [200 x i8] zeroinitializer, align 16
declare i32 @printf(ptr, ...)
declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32) noreturn

define void @library(i32 %kept) {
  %result = call i32 @_setjmp(ptr @buffer)
  call i32 (ptr, ...) @printf(ptr @format, i32 %kept, i32 %result)
  %first = icmp eq i32 %result, 0
  br i1 %first, label %again, label %exit
again:
  call void @longjmp(ptr @buffer, i32 5)
  unreachable
exit:
  ret void
}

define void @leap() {
  call void @llvm.eh.sjlj.longjmp(ptr @buffer)
  unreachable
}

define void @built_in(i32 %kept) {
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  store ptr %frame, ptr @buffer
  %stack = call ptr @llvm.stacksave.p0()
  store ptr %stack, ptr getelementptr (ptr, ptr @buffer, i64 2)
  %result = call i32 @llvm.eh.sjlj.setjmp(ptr @buffer)
  call i32 (ptr, ...) @printf(ptr @format, i32 %kept, i32 %result)
  %first = icmp eq i32 %result, 0
  br i1 %first, label %again, label %exit
again:
  call void @leap()
  unreachable
exit:
  ret void
}

define i32 @main() {
  call void @library(i32 3)
  call void @built_in(i32 4)
  ret i32 0
}
; ---
; Prefix data lies just before a function, and prologue data is run: here a jump over two bytes.
; PROGRAM: jit asm obj
; EXIT: 12
define i32 @marked() prefix i32 7 prologue [4 x i8] c"\EB\02\CC\CC" {
  ret i32 5
}

define i32 @main() {
  %prefix = load i32, ptr getelementptr (i32, ptr @marked, i64 -1)
  %result = call i32 @marked()
  %sum = add i32 %prefix, %result
  ret i32 %sum
}
; ---
; A `coldcc` function keeps the registers that it changes, and its caller relies on that.
; PROGRAM: jit asm obj
; EXIT: 27
define coldcc i32 @cold(i32 %x) noinline {
  call void asm sideeffect "xorl %ecx, %ecx; xorl %edx, %edx; xorl %esi, %esi", "~{rcx},~{rdx},~{rsi},~{flags}"()
  %next = add i32 %x, 1
  ret i32 %next
}

define i32 @busy(i32 %a, i32 %b, i32 %c, i32 %d) noinline {
  %first = call coldcc i32 @cold(i32 %a)
  %second = add i32 %first, %b
  %product = mul i32 %c, %d
  %sum = add i32 %second, %product
  ret i32 %sum
}

define i32 @main() {
  %result = call i32 @busy(i32 2, i32 4, i32 4, i32 5)
  ret i32 %result
}
