; Vectors of any shape, masks, and the intrinsics that work across lanes.
; PROGRAM
; OUT: 4 0 9 -7
; OUT: 7 -9 5 1
; OUT: 6 6 7 90
; OUT: 5 2 3 0
; OUT: 6 7 -1 0
; OUT: -8 0 -7 90
; OUT: 0 113 0 90
@format = private constant [13 x i8] c"%d %d %d %d\0A\00"
@memory = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
declare i32 @printf(ptr, ...)

define void @show(<4 x i32> %v) {
  %a = extractelement <4 x i32> %v, i32 0
  %b = extractelement <4 x i32> %v, i32 1
  %c = extractelement <4 x i32> %v, i32 2
  %d = extractelement <4 x i32> %v, i32 3
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d)
  ret void
}

define void @odd(<3 x i5> %a, <7 x double> %b, i32 %lane) {
  %square = mul <3 x i5> %a, %a
  %wide = sext <3 x i5> %square to <3 x i32>
  %r1 = shufflevector <3 x i32> %wide, <3 x i32> zeroinitializer, <4 x i32> <i32 2, i32 3, i32 0, i32 1>
  call void @show(<4 x i32> %r1)
  %changed = insertelement <7 x double> %b, double -9.5, i32 %lane
  %whole = fptosi <7 x double> %changed to <7 x i32>
  %r2 = shufflevector <7 x i32> %whole, <7 x i32> poison, <4 x i32> <i32 6, i32 5, i32 4, i32 0>
  call void @show(<4 x i32> %r2)
  ret void
}

define void @masked(<4 x i32> %a, <4 x i32> %b, i32 %count) {
  %mask = icmp ult <4 x i32> %a, %b
  %bits = bitcast <4 x i1> %mask to i4
  %number = zext i4 %bits to i32
  %r1 = insertelement <4 x i32> %a, i32 %number, i32 0
  call void @show(<4 x i32> %r1)
  %r2 = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 4 @memory, <4 x i1> %mask, <4 x i32> %b)
  call void @show(<4 x i32> %r2)
  %r3 = call <4 x i32> @llvm.experimental.vector.compress(<4 x i32> %a, <4 x i1> %mask, <4 x i32> %b)
  call void @show(<4 x i32> %r3)
  %quotient = call <4 x i32> @llvm.vp.sdiv(<4 x i32> %a, <4 x i32> %b, <4 x i1> splat (i1 true), i32 %count)
  %r4 = call <4 x i32> @llvm.vp.merge(<4 x i1> splat (i1 true), <4 x i32> %quotient, <4 x i32> %a, i32 %count)
  call void @show(<4 x i32> %r4)
  %sum = call i32 @llvm.vp.reduce.add(i32 100, <4 x i32> %a, <4 x i1> %mask, i32 %count)
  %most = call i32 @llvm.vector.reduce.smax(<4 x i32> %a)
  %half = insertelement <4 x i32> zeroinitializer, i32 %sum, i32 1
  %r5 = insertelement <4 x i32> %half, i32 %most, i32 3
  call void @show(<4 x i32> %r5)
  ret void
}

define i32 @main() {
  call void @odd(<3 x i5> <i5 3, i5 5, i5 -2>, <7 x double> <double 1.5, double 2.0, double 3.0, double 4.0, double 5.9, double 6.0, double 7.0>, i32 5)
  call void @masked(<4 x i32> <i32 -40, i32 6, i32 7, i32 90>, <4 x i32> <i32 5, i32 8, i32 -1, i32 0>, i32 3)
  ret i32 0
}
; ---
; The processor's own intrinsics, from what every x86-64-v2 machine has.
; PROGRAM
; OUT: ff0a 7f8000fb 5f4f20ae
@format = private constant [10 x i8] c"%x %x %x\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main() "target-cpu"="x86-64-v2" {
  %packed = call <16 x i8> @llvm.x86.sse2.packsswb.128(<8 x i16> <i16 300, i16 -300, i16 1, i16 -1, i16 0, i16 0, i16 0, i16 0>, <8 x i16> splat (i16 -5))
  %mask = call i32 @llvm.x86.sse2.pmovmskb.128(<16 x i8> %packed)
  %shuffled = call <16 x i8> @llvm.x86.ssse3.pshuf.b.128(<16 x i8> %packed, <16 x i8> <i8 8, i8 -1, i8 1, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0, i8 0>)
  %words = bitcast <16 x i8> %shuffled to <4 x i32>
  %first = extractelement <4 x i32> %words, i32 0
  %sum = call i32 @llvm.x86.sse42.crc32.32.32(i32 %mask, i32 %first)
  call i32 (ptr, ...) @printf(ptr @format, i32 %mask, i32 %first, i32 %sum)
  ret i32 0
}
; ---
; An instruction is used only where -mcpu, -mattr or the function allows it.
; RUN: ll-c %s -o -
; CHECK-NOT: popcnt
; RUN: ll-c -mattr=+popcnt %s -o -
; CHECK: popcnt
; RUN: ll-c -mcpu=x86-64-v3 -mattr=-popcnt %s -o -
; CHECK-NOT: popcnt
; RUN: ll-c -mcpu=haswell %s -o -
; CHECK: popcnt
; RUN: ll-c -mcpu=native -filetype=null %s
define i64 @count(i64 %x) {
  %count = call i64 @llvm.ctpop(i64 %x)
  ret i64 %count
}
; ---
; The lanes beside one that is put into zeros stay zeros, whatever lay above it in its register.
; PROGRAM
; OUT: ffffffff
@format = constant [5 x i8] c"%lx\0A\00"
declare i32 @printf(ptr, ...)

define i64 @widen(i64 %word) {
  %low = trunc i64 %word to i32
  %lanes = insertelement <2 x i32> zeroinitializer, i32 %low, i32 0
  %whole = bitcast <2 x i32> %lanes to i64
  ret i64 %whole
}

define i32 @main() {
  %whole = call i64 @widen(i64 -1)
  call i32 (ptr, ...) @printf(ptr @format, i64 %whole)
  ret i32 0
}
