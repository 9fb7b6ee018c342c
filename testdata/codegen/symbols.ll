; Aliases, ifuncs, weak and common symbols, named sections, constructors and relative addresses.
; PROGRAM: asm obj
; OUT: first
; OUT: second
; OUT: 1 2 3 4 5
; OUT: last
@format = private constant [16 x i8] c"%d %d %d %d %d\0A\00"
@first = private constant [6 x i8] c"first\00"
@second = private constant [7 x i8] c"second\00"
@last = private constant [5 x i8] c"last\00"
@pair = hidden global [2 x i32] [i32 1, i32 2]
@"odd name" = alias i32, getelementptr (i32, ptr @pair, i64 1)
@shared = common global i32 0
@absent = extern_weak global i32
@listed = internal constant i32 5, section "list"
@__start_list = external hidden constant i32
@distance = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @three to i64), i64 ptrtoint (ptr @distance to i64)) to i32)
@llvm.used = appending global [1 x ptr] [ptr @listed], section "llvm.metadata"
@llvm.global_ctors = appending global [2 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @late, ptr null}, {i32, ptr, ptr} {i32 200, ptr @early, ptr null}]
@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @ending, ptr null}]
@chosen = ifunc i32 (), ptr @choose
declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)

define internal void @early() {
  call i32 @puts(ptr @first)
  ret void
}

define internal void @late() {
  call i32 @puts(ptr @second)
  store i32 4, ptr @shared
  ret void
}

define internal void @ending() {
  call i32 @puts(ptr @last)
  ret void
}

define protected i32 @three() {
  ret i32 3
}

define internal ptr @choose() {
  %three = call ptr @llvm.load.relative(ptr @distance, i32 0)
  ret ptr %three
}

define i32 @main() {
  %is_absent = icmp eq ptr @absent, null
  %a = zext i1 %is_absent to i32
  %b = load i32, ptr @"odd name"
  %c = call i32 @chosen()
  %d = load i32, ptr @shared
  %e = load i32, ptr @__start_list
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  ret i32 0
}
; ---
; Two copies of a comdat become one. In a shared library the program's definition wins, but not over a hidden one.
; RUN: ll-c -filetype=obj %s && ll-c %s && cc -shared case.o case.s -o libcase.so
; RUN: echo 'int replaced(void) { return 20; } int kept(void) { return 0; } int total(void);' > main.c
; RUN: echo 'int main(void) { total(); return total(); }' >> main.c && cc main.c ./libcase.so && ./a.out
; EXIT: 125
$total = comdat any
@calls = linkonce_odr thread_local global i32 3, comdat($total)

define weak i32 @replaced() {
  ret i32 10
}

define linkonce_odr hidden i32 @kept() {
  ret i32 100
}

define weak_odr i32 @total() comdat {
  %old = atomicrmw add ptr @calls, i32 2 monotonic
  %a = call i32 @replaced()
  %b = call i32 @kept()
  %both = add i32 %a, %b
  %sum = add i32 %both, %old
  ret i32 %sum
}
; ---
; With a section each, the linker drops what is unused, but not what `llvm.used` names.
; RUN: ll-c -function-sections -data-sections -filetype=obj %s && cc -Wl,--gc-sections case.o && ./a.out && nm a.out
; CHECK: marked
; CHECK-NOT: unused
; RUN: ll-c -function-sections -data-sections %s && cc -Wl,--gc-sections case.s && ./a.out && nm a.out
; CHECK: marked
; CHECK-NOT: unused
; RUN: ll-c -relocation-model=static -code-model=small -filetype=exe %s && ./case && nm case
; CHECK: unused_variable
@status = global i32 0
@marked = global i32 1
@unused_variable = global i32 2
@llvm.used = appending global [1 x ptr] [ptr @marked], section "llvm.metadata"

define void @unused_function() {
  ret void
}

define i32 @main() {
  %status = load i32, ptr @status
  ret i32 %status
}
; ---
; An executable is linked with the libraries that -l and -L name.
; RUN: mkdir lib && echo 'int answer(void) { return 42; }' | cc -xc -c - -o answer.o && ar rc lib/libanswer.a answer.o
; RUN: ll-c -filetype=exe %s 2>&1; echo "status $?"; test ! -e case
; CHECK: could not link
; CHECK: status 1
; RUN: echo "old program" > kept; ll-c -filetype=exe %s -o kept; cat kept
; CHECK: old program
; RUN: ll-c -filetype=exe %s -Llib -lanswer && ./case
; EXIT: 42
declare i32 @answer()

define i32 @main() {
  %answer = call i32 @answer()
  ret i32 %answer
}
