; RUN: ll-opt -passes=instcombine -verify-each -S %s
; CHECK: shl nsw i32 %x, 3
; CHECK: add i32 %x, 7
; CHECK: lshr i32 %x, 4
; CHECK: icmp slt i8 %c, 11
; CHECK: @llvm.fshl.i32(i32 %x, i32 %x, i32 5)
; CHECK: getelementptr inbounds i8, ptr %p, i64 20
; CHECK: store i64 5
@text = constant [6 x i8] c"hello\00"
declare i64 @strlen(ptr)
define void @f(i32 %x, i8 %c, ptr %p) {
  %product = mul nsw i32 8, %x
  store volatile i32 %product, ptr %p
  %a = add nsw i32 %x, 10
  %b = sub i32 %a, 3
  store volatile i32 %b, ptr %p
  %quotient = udiv i32 %x, 16
  store volatile i32 %quotient, ptr %p
  %wide = sext i8 %c to i32
  %test = icmp sle i32 %wide, 10
  store volatile i1 %test, ptr %p
  %left = shl i32 %x, 5
  %right = lshr i32 %x, 27
  %rotated = or i32 %left, %right
  store volatile i32 %rotated, ptr %p
  %field = getelementptr inbounds { i64, [4 x i32] }, ptr %p, i32 0, i32 1, i32 3
  %length = call i64 @strlen(ptr @text)
  store i64 %length, ptr %field
  ret void
}
; ---
; What looks like an identity, and is not one for poison, signed zeros, NaNs or the most negative number.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: select i1 %a, i1 %b, i1 false
; CHECK: fadd double %d, 0.0
; CHECK: fsub double %d, %d
; CHECK: sdiv i32 %x, 4
; CHECK: add i32 %x, -2147483648
; CHECK: icmp sgt i32 %next, %x
define void @f(i1 %a, i1 %b, double %d, i32 %x, ptr %p) {
  %both = select i1 %a, i1 %b, i1 false
  store volatile i1 %both, ptr %p
  %sum = fadd double %d, 0.0
  store volatile double %sum, ptr %p
  %difference = fsub double %d, %d
  store volatile double %difference, ptr %p
  %quotient = sdiv i32 %x, 4
  store volatile i32 %quotient, ptr %p
  %flipped = sub nsw i32 %x, -2147483648
  store volatile i32 %flipped, ptr %p
  %next = add i32 %x, 1
  %grows = icmp sgt i32 %next, %x
  store volatile i1 %grows, ptr %p
  ret void
}
; ---
; A variable that another definition may replace is not folded, and a weak one may be absent.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: load i32, ptr @weak
; CHECK: icmp eq ptr @optional, null
@weak = weak constant i32 1
@optional = extern_weak global i32
define i32 @f() {
  %v = load i32, ptr @weak
  %absent = icmp eq ptr @optional, null
  %r = select i1 %absent, i32 %v, i32 9
  ret i32 %r
}
; ---
; Zero joined to a constant that only the linker knows gives that constant.
; RUN: ll-opt -O2 -verify-each %s -o out.bc && ll-i out.bc
; EXIT: 21
@seven = global i32 7
define i32 @main() {
  %sum = add i64 0, ptrtoint (ptr @seven to i64)
  %union = or i64 0, ptrtoint (ptr @seven to i64)
  %flipped = xor i64 0, ptrtoint (ptr @seven to i64)
  %p = inttoptr i64 %sum to ptr
  %q = inttoptr i64 %union to ptr
  %r = inttoptr i64 %flipped to ptr
  %a = load volatile i32, ptr %p
  %b = load volatile i32, ptr %q
  %c = load volatile i32, ptr %r
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  ret i32 %abc
}
