; Constraints, modifiers and both syntaxes.
; PROGRAM: jit asm obj
; OUT: 261 42 42 2.5 1 3 12
@format = private constant [23 x i8] c"%d %d %d %g %d %Lg %d\0A\00"
@cell = global i32 40
declare i32 @printf(ptr, ...)
declare i32 @tripled(i32)

module asm ".text"
module asm ".globl tripled"
module asm "tripled: leal (%rdi,%rdi,2), %eax"
module asm "  ret"

define i32 @main() {
  %a = call i32 asm "xchgb ${0:b}, ${0:h}; addl $2, $0", "=Q,0,i"(i32 1, i32 5)
  %b = call i32 asm inteldialect "lea $0, [${1:q} + 4*${1:q} + 2]", "=r,r"(i32 8)
  call void asm "lock addl $1, $0", "=*m,ir,*m"(ptr elementtype(i32) @cell, i32 2, ptr elementtype(i32) @cell)
  %c = load i32, ptr @cell
  %d = call double asm "sqrtsd $1, $0", "=x,x"(double 6.25)
  %below = call i8 asm "cmpl $2, $1", "={@ccb},r,r"(i32 1, i32 2)
  %e = zext i8 %below to i32
  %f = call x86_fp80 asm "fadd %st(0), %st", "={st},0"(x86_fp80 0xK3FFFC000000000000000)
  %counted = call i32 asm "xorl $0, $0; 1: incl $0; cmpl $$4, $0; jb 1b", "=&r,~{flags}"()
  %g = call i32 @tripled(i32 %counted)
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, double %d, i32 %e, x86_fp80 %f, i32 %g)
  ret i32 0
}
; ---
; Intel syntax gives the same program, even with names that it takes for registers and operators.
; RUN: ll-c -O0 -x86-asm-syntax=intel %s && cat case.s && cc case.s && ./a.out
; CHECK: mov	rbp, rsp
; EXIT: 9
@rax = internal global i32 2
@offset = global ptr @rax
@plain = internal global x86_fp80 0xK4001A000000000000000

define internal i32 @shl(i32 %x) {
  %twice = call i32 asm "addl $0, $0", "=r,0"(i32 %x)
  ret i32 %twice
}

define i32 @main() {
  %pointer = load ptr, ptr @offset
  %two = load i32, ptr %pointer
  %three = call i32 @shl(i32 %two)
  %direct = load i32, ptr @rax
  %five = load x86_fp80, ptr @plain
  %real = sitofp i32 %direct to x86_fp80
  %less = fsub x86_fp80 %five, %real
  %whole = fptosi x86_fp80 %less to i32
  %partial = add i32 %three, %whole
  %sum = add i32 %partial, %direct
  ret i32 %sum
}
; ---
; A weak symbol stays weak if only assembly names it.
; PROGRAM: asm obj
declare extern_weak void @absent()
define i32 @main() {
  %address = call i64 asm "movq ${1:c}@GOTPCREL(%rip), $0", "=r,s"(ptr @absent)
  %status = trunc i64 %address to i32
  ret i32 %status
}
