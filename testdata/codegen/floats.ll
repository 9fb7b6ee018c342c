; Every format computes, compares and converts.
; PROGRAM
; OUT: 0.333251953125
; OUT: 1.5
; OUT: 18446744073709551614
; OUT: 0.13333333333333333334
; OUT: 127
; OUT: 7.5
@format = private constant [8 x i8] c"%.20Lg\0A\00"
declare i32 @printf(ptr, ...)

define void @show(x86_fp80 %x) {
  call i32 (ptr, ...) @printf(ptr @format, x86_fp80 %x)
  ret void
}

define void @compute(half %h, float %f, x86_fp80 %x, fp128 %q, i64 %large) {
  %third = fdiv half %h, 3.0
  %r1 = fpext half %third to x86_fp80
  call void @show(x86_fp80 %r1)
  %rest = frem float %f, 2.0
  %r2 = fpext float %rest to x86_fp80
  call void @show(x86_fp80 %r2)
  %unsigned = uitofp i64 %large to x86_fp80
  %r3 = fsub x86_fp80 %unsigned, %x
  call void @show(x86_fp80 %r3)
  %wide = fpext float %f to fp128
  %quotient = fdiv fp128 %q, %wide
  %is_less = fcmp olt fp128 %quotient, %q
  %chosen = select i1 %is_less, fp128 %quotient, fp128 %q
  %r4 = fptrunc fp128 %chosen to x86_fp80
  call void @show(x86_fp80 %r4)
  %clamped = call i8 @llvm.fptosi.sat.i8.f32(float 300.0)
  %r5 = sitofp i8 %clamped to x86_fp80
  call void @show(x86_fp80 %r5)
  %least = call float @llvm.minnum(float 0x7FF8000000000000, float %f)
  %r6 = fpext float %least to x86_fp80
  call void @show(x86_fp80 %r6)
  ret void
}

define i32 @main() {
  call void @compute(half 1.0, float 7.5, x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000003FFF000000000000, i64 -1)
  ret i32 0
}
; ---
; `bfloat` rounds to even with no help from a library: 1 + 3/256 is a tie, and goes up to 1 + 4/256.
; PROGRAM
; OUT: 3f82
@format = private constant [4 x i8] c"%x\0A\00"
declare i32 @printf(ptr, ...)

define bfloat @add(bfloat %a, bfloat %b) {
  %sum = fadd bfloat %a, %b
  ret bfloat %sum
}

define i32 @main() {
  %sum = call bfloat @add(bfloat 1.0, bfloat 0.01171875)
  %bits = bitcast bfloat %sum to i16
  %wide = zext i16 %bits to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %wide)
  ret i32 0
}
