@s = constant [3 x i8] c"ab\n" ; ERROR: this string has 4 bytes, but its type says 3
; ---
@x = global float 0.1 ; ERROR: the nearest is written `0x3FB99999A0000000`
; ---
@x = global double 1 ; ERROR: write `1.0`
; ---
@x = global ptr @missing ; ERROR: `@missing` is not defined or declared
; ---
@x = global i8 0
@x = global i8 1 ; ERROR: `@x` is defined or declared twice
; ---
@x = global %nothing zeroinitializer ; ERROR: the type `%nothing` is not defined
; ---
%t = type { [2 x %t] } ; ERROR: `%t` contains itself
; ---
@x = global [2 x i8] [i8 1] ; ERROR: has 2 elements, but there are 1 here
; ---
@x = global { i8 } { i16 1 } ; ERROR: has `i8` here, not `i16`
; ---
@x = global ptr* null ; ERROR: `ptr` is already a pointer
; ---
@x = global i8 0, align 3 ; ERROR: an alignment is a power of two
; ---
target datalayout = "e-i8:16" ; ERROR: invalid part `i8:16`
; ---
@x = global i8 0 /* never closed ; ERROR: this comment is never closed
; ---
!0 = !{!7} ; ERROR: `!7` is not defined
; ---
!0 = !DILocation(line: 1) ; ERROR: needs the field `scope`
; ---
!0 = !DIBasicType(colour: 1) ; ERROR: has no field `colour`
; ---
declare void @f(i8 noinline) ; ERROR: `noinline` does not apply to a parameter
; ---
@g = global i8 0
@p = global ptr @g
uselistorder ptr @g, { 1, 0 } ; ERROR: this has 1 uses, but there are 2 indices
; ---
define void @f() {
  %0 = add i8 1, 2 ; ERROR: `%0` is already taken by the entry block
  ret void
}
; ---
define void @f() {
  %x = add i8 1, 2
next: ; ERROR: the block before this has no terminator
  ret void
}
; ---
define void @f() {
  %x = add i8 %y, 2 ; ERROR: `%y` is not defined in this function
  ret void
}
; ---
define void @f() {
  %x = add i8 1, 2
  %y = add i16 %x, 1 ; ERROR: `%x` has the type `i8`, but is used as `i16`
  ret void
}
; ---
define void @f() {
  %x = add i8 1, 2
  %x = add i8 1, 2 ; ERROR: already defined
  ret void
}
; ---
define void @f() {
  %x = store i8 1, ptr null ; ERROR: has no result
  ret void
}
; ---
define void @f() {
  %x = ad i8 1, 2 ; ERROR: expected an instruction, found `ad`
  ret void
}
; ---
define void @f() {
  %x = zext i16 1 to i8 ; ERROR: `zext` cannot convert `i16` to `i8`
  ret void
}
; ---
define void @f() {
  call void @llvm.nothing() ; ERROR: is not an intrinsic
  ret void
}
; ---
declare void @f() "key"="a\00b" ; ERROR: an attribute cannot hold a zero byte
; ---
; A mistake that is repeated all through a large file takes no longer to report than the file takes to read.
; RUN: seq 30000 | sed 's/.*/define void @function&() { call void @missing() ret void }/' > calls.ll; ll-as calls.ll
; EXIT: 1
; CHECK: calls.ll:1:38: error: `@missing` is not defined
; CHECK: calls.ll:20:39: error: `@missing` is not defined
; CHECK-NOT: calls.ll:21:
; RUN: seq 30000 | sed 's/.*/@variable& = global ptr @missing/' > data.ll; ll-as data.ll
; EXIT: 1
; CHECK: data.ll:1:25: error: `@missing` is not defined
; RUN: { echo '@g = global i8 0'; yes '/* open' | head -n 200000; } > comments.ll; ll-as comments.ll
; EXIT: 1
; CHECK: comments.ll:2:1: error: this comment is never closed
; ---
; RUN: { echo '%t0 = type i8'; seq 64 | awk '{ print "%t" $1 " = type [1 x { %t" $1-1 ", %t" $1-1 " }]" }'; echo '%v = type <2 x %t64>'; } > long.ll; ll-as long.ll
; EXIT: 1
; CHECK: long.ll:66:16: error: `<a type too long to show>` cannot be a vector's element
