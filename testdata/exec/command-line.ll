; Arguments, the environment and standard input reach the program, from text and from bitcode.
; RUN: echo Z | env -i PATH="$PATH" ll-i %s -o --help
; CHECK: 3 case.ll -o --help PATH= Z
; EXIT: 3
; RUN: ll-as %s && echo Y | ll-i -force-interpreter -fake-argv0=tool case.bc a b
; CHECK: 3 tool a b
; CHECK: Y
; EXIT: 3
; RUN: ll-i -O0 -jit-kind=mcjit - x y < %s
; CHECK: 3 - x y
; EXIT: 3
; RUN: ll-i -entry-function=other %s
; EXIT: 77
; RUN: ll-i -entry-function=absent %s
; CHECK: case.ll: error: there is no `@absent` to run
; EXIT: 1

@format = constant [21 x i8] c"%d %s %s %s %.5s %c\0A\00"

declare i32 @printf(ptr, ...)
declare i32 @getchar()

define i32 @main(i32 %count, ptr %arguments, ptr %environment) {
  %words = load [3 x ptr], ptr %arguments
  %name = extractvalue [3 x ptr] %words, 0
  %first = extractvalue [3 x ptr] %words, 1
  %second = extractvalue [3 x ptr] %words, 2
  %variable = load ptr, ptr %environment
  %input = call i32 @getchar()
  call i32 (ptr, ...) @printf(ptr @format, i32 %count, ptr %name, ptr %first, ptr %second, ptr %variable, i32 %input)
  ret i32 %count
}

define i32 @other() {
  ret i32 77
}
; ---
; A missing function is named with its user, and each way of supplying it works.
; RUN: ll-i %s
; CHECK: error: `@main` uses `@supplied`, which is not defined anywhere
; CHECK: -extra-module=FILE
; CHECK-NOT: never_called
; EXIT: 1
; RUN: echo 'define i32 @supplied(i32 %n) { %r = add i32 %n, 2 ret i32 %r }' > more.ll && ll-i -extra-module=more.ll %s
; EXIT: 42
; RUN: ll-c -filetype=obj more.ll && ll-i -extra-object=more.o %s
; EXIT: 42
; RUN: ar rc more.a more.o && ll-i -force-interpreter -extra-archive=more.a %s
; EXIT: 42
; RUN: cc -shared more.o -o more.so && ll-i -load=./more.so %s
; EXIT: 42
; RUN: ll-i -dlopen=./absent.so %s
; CHECK: ./absent.so: error: cannot load it
; EXIT: 1
; RUN: ll-i -extra-module=more.ll -extra-module=more.ll %s
; CHECK: `@supplied` is also defined in more.ll
; EXIT: 1

declare i32 @supplied(i32)
declare void @never_called()

define i32 @main(i32 %count) {
  %many = icmp sgt i32 %count, 5
  br i1 %many, label %never, label %always
never:
  call void @never_called()
  br label %always
always:
  %result = call i32 @supplied(i32 40)
  ret i32 %result
}
; ---
; Nothing runs unless all of the module is valid.
; RUN: ll-i %s
; CHECK: error:
; CHECK-NOT: started
; EXIT: 1

@text = constant [8 x i8] c"started\00"
declare i32 @puts(ptr)

define i32 @main() {
  call i32 @puts(ptr @text)
  ret i32 0
}

define i32 @unused() {
  %early = add i32 %late, 1
  %late = add i32 1, 1
  ret i32 %early
}
; ---
; RUN: ll-i %s
; CHECK: warning: this module is for arm64-apple-macosx14.0.0
; EXIT: 6
target triple = "arm64-apple-macosx14.0.0"

define i32 @main() {
  ret i32 6
}
; ---
; RUN: ll-i %s
; CHECK: error: `va_start` depends on arm64-apple-macosx14.0.0
; EXIT: 1
target triple = "arm64-apple-macosx14.0.0"

define i32 @main(...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  ret i32 0
}
; ---
; RUN: ll-i %s
; CHECK: error: a module for the target i386-pc-linux-gnu cannot run here
; EXIT: 1
target datalayout = "e-p:32:32"
target triple = "i386-pc-linux-gnu"

define i32 @main() {
  ret i32 0
}
; ---
; No page is writable and executable, and perf is told the names of functions.
; RUN: ll-i %s
; CHECK: r-xp
; CHECK-NOT: rwx
; RUN: sh -c 'echo $$ > pid; exec ll-i -perf-map %s' > /dev/null && cat /tmp/perf-$(cat pid).map && rm /tmp/perf-$(cat pid).map
; CHECK: main

@command = constant [21 x i8] c"cat /proc/$PPID/maps\00"
declare i32 @system(ptr)

define i32 @main() {
  %status = call i32 @system(ptr @command)
  ret i32 %status
}
