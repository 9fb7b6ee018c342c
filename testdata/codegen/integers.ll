; Integers of odd and large widths. Each operand passes through a call, so that nothing is folded.
; PROGRAM
; OUT: fffffffffffffffffffffffffffffffd
; OUT: 0000000000000000000000018b2800c4
; OUT: 0000000000000000000000000000003f
; OUT: 621eb62ca94d98a1de9b91affde0c00c
; OUT: fffffffffffffffcbcc344edc495cf36
; OUT: 00000000000000000000000000000001
; OUT: 74af038d88f8313c900f688e7fffffff
; OUT: 00000d629d3d6ff20d9a9065162def55
@format = private constant [15 x i8] c"%016lx%016lx\0A\00\00"
declare i32 @printf(ptr, ...)

define void @show(i128 %x) {
  %top = lshr i128 %x, 64
  %high = trunc i128 %top to i64
  %low = trunc i128 %x to i64
  call i32 (ptr, ...) @printf(ptr @format, i64 %high, i64 %low)
  ret void
}

define void @narrow(i7 %a, i7 %b, i33 %c) {
  %sum = add i7 %a, %b
  %quotient = sdiv i7 %sum, %b
  %shifted = ashr i7 %quotient, 1
  %r1 = sext i7 %shifted to i128
  call void @show(i128 %r1)
  %square = mul i33 %c, %c
  %turned = call i33 @llvm.fshl(i33 %square, i33 %c, i33 40)
  %r2 = zext i33 %turned to i128
  call void @show(i128 %r2)
  %clamped = call i7 @llvm.sadd.sat(i7 %a, i7 %b)
  %r3 = sext i7 %clamped to i128
  call void @show(i128 %r3)
  ret void
}

define void @wide(i128 %a, i128 %b) {
  %product = mul i128 %a, %b
  call void @show(i128 %product)
  %rest = srem i128 %a, %b
  call void @show(i128 %rest)
  %both = call {i128, i1} @llvm.smul.with.overflow(i128 %a, i128 %b)
  %overflows = extractvalue {i128, i1} %both, 1
  %flag = zext i1 %overflows to i128
  call void @show(i128 %flag)
  %reversed = call i128 @llvm.bitreverse(i128 %a)
  call void @show(i128 %reversed)
  ret void
}

define void @huge(i300 %a, i300 %count) {
  %shifted = shl i300 %a, %count
  %quotient = sdiv i300 %shifted, 1000000007
  %zeros = call i300 @llvm.ctlz(i300 %quotient, i1 false)
  %top = lshr i300 %quotient, 130
  %mixed = add i300 %top, %zeros
  %r = trunc i300 %mixed to i128
  call void @show(i128 %r)
  ret void
}

define i32 @main() {
  call void @narrow(i7 60, i7 9, i33 -4000000001)
  call void @wide(i128 -123456789012345678901234567890, i128 98765432109876543210)
  call void @huge(i300 123456789012345678901234567890, i300 171)
  ret i32 0
}
; ---
; An access of an odd size touches only its own bytes.
; PROGRAM
; OUT: abcdabcabck
@bytes = global [12 x i8] c"abcdefghijk\00"
declare i32 @puts(ptr)

define i32 @main() {
  %three = load i24, ptr @bytes, align 1
  %at = getelementptr i8, ptr @bytes, i64 4
  %seven = zext i24 %three to i48
  %twice = mul i48 %seven, 16777217
  store i48 %twice, ptr %at, align 1
  call i32 @puts(ptr @bytes)
  ret i32 0
}
