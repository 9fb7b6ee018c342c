; What is not supported is refused by name and place, and leaves no file.
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: case.ll:7:
; CHECK: `catchswitch`, which is for Windows exceptions, is not supported
; CHECK: status 1
define void @f() personality ptr null {
  invoke void @f() to label %exit unwind label %dispatch
dispatch:
  %pad = catchswitch within none [label %handler] unwind to caller
handler:
  %caught = catchpad within %pad []
  catchret from %caught to label %exit
exit:
  ret void
}
; ---
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: case.ll:21:
; CHECK: the garbage collector "statepoint-example" is not supported
; CHECK: status 1
define void @f() gc "statepoint-example" {
  ret void
}
; ---
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: case.ll:30:
; CHECK: the type `<vscale x 2 x i32>` is not supported
; CHECK: status 1
define void @f(ptr %p) {
  load <vscale x 2 x i32>, ptr %p
  ret void
}
; ---
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: case.ll:39:
; CHECK: the calling convention `swiftcc` is not supported
; CHECK: status 1
define void @f(ptr %p) {
  call swiftcc void %p()
  ret void
}
; ---
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: case.ll:48:
; CHECK: the intrinsic `@llvm.aarch64.isb` is not supported
; CHECK: status 1
define void @f() {
  call void @llvm.aarch64.isb(i32 0)
  ret void
}
; ---
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: case.ll:57:
; CHECK: needs the feature `bmi2`
; CHECK: status 1
define i32 @f(i32 %x) {
  %y = call i32 @llvm.x86.bmi.pdep.32(i32 %x, i32 %x)
  ret i32 %y
}
; ---
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: case.ll:66:
; CHECK: the instruction `frobnicate` is not supported
; CHECK: status 1
define void @f() {
  call void asm "frobnicate", ""()
  ret void
}
; ---
; RUN: ll-c -filetype=obj %s 2>&1; echo "status $?"; test ! -e case.o
; CHECK: has 32-bit pointers
; CHECK: status 1
target datalayout = "e-p:32:32"
; ---
; RUN: ll-c %s
; CHECK: `aarch64-apple-darwin`, and only x86-64 Linux is supported
; CHECK: -mtriple=x86_64-linux-gnu
; EXIT: 1
; RUN: ll-c -mtriple=x86_64-linux-gnu -frame-pointer=all -filetype=exe %s && ./case
; EXIT: 3
; RUN: ll-c -mtriple=x86_64-linux-gnu -code-model=large %s
; CHECK: large
; EXIT: 1
target triple = "aarch64-apple-darwin"

define i32 @main() {
  ret i32 3
}
