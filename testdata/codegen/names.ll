; Whatever a name holds, it is only a name.
; PROGRAM
; OUT: 5 6 1 7 8 30 "
source_filename = "a\22\0A.error\0A\FF"
$"co\22m\FF" = comdat any
@"q\22uo.error \FF\5C;#" = global i32 5, section ".data.a\22b\0A.error,\FF"
@"$(false)" = linkonce_odr global i32 6, comdat($"co\22m\FF")
@"Map(é,u8).get" = alias i32, ptr @"q\22uo.error \FF\5C;#"
@"." = global i32 7
@"1f" = global i32 8
@"%rax" = thread_local global i32 9
@"a;b" = internal global i32 10
@"a@b" = private global i32 11
@"c,d" = constant ptr @"a@b"
@format = private constant [21 x i8] c"%d %d %d %d %d %d \22\0A\00"
declare i32 @printf(ptr, ...)

define internal i32 @"f\22</text>@PLT"() section ".text.\22x y" {
"b\0Al\22ock\FF":
  ret i32 1
}

define i32 @main() {
  %a = load i32, ptr @"Map(é,u8).get"
  %b = load i32, ptr @"$(false)"
  %c = call i32 @"f\22</text>@PLT"()
  %d = load i32, ptr @"."
  %e = load i32, ptr @"1f"
  %own = call ptr @llvm.threadlocal.address(ptr @"%rax")
  %f = load i32, ptr %own
  %g = load i32, ptr @"a;b"
  %pointer = load ptr, ptr @"c,d"
  %h = load i32, ptr %pointer
  %i = add i32 %g, %h
  %j = add i32 %i, %f
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %j)
  ret i32 0
}
; ---
; An undefined symbol with such a name is not made weak, and one that is not used is not needed.
; RUN: ll-c %s && cc -c case.s && nm case.o
; CHECK: U a,b
; CHECK-NOT: c,d
declare void @"a,b"()
declare void @"c,d"()

define void @f() {
  call void @"a,b"()
  ret void
}
; ---
; Nor does cc take the name of a file for a flag or a command.
; RUN: cp %s './-v $(false) "é".ll' && ll-c -filetype=exe './-v $(false) "é".ll' && './-v $(false) "é"'
; EXIT: 3
; RUN: ll-c -filetype=exe %s -o=-v && ./-v
; EXIT: 3
; RUN: ll-c -filetype=exe %s -o=@v && ./@v
; EXIT: 3
define i32 @main() {
  ret i32 3
}
; ---
; RUN: ll-c %s && cc case.s && ./a.out
; EXIT: 4
@"line\0A.error" = global i32 4

define i32 @main() {
  %status = load i32, ptr @"line\0A.error"
  ret i32 %status
}
; ---
; A private global is not taken for one of the compiler's own labels, nor for another that is named like one.
; PROGRAM
; EXIT: 63
@.0.0 = private global i32 1
@..0.0 = private global i32 2
@".1,0" = private global i32 4
@.2.quoted = private global i32 8
@.6.0 = private global i32 16
@.6.address.1 = private global i32 32

define i32 @main() {
  indirectbr ptr blockaddress(@main, %sum), [label %sum]
sum:
  %a = load volatile i32, ptr @.0.0
  %b = load volatile i32, ptr @..0.0
  %c = load volatile i32, ptr @".1,0"
  %d = load volatile i32, ptr @.2.quoted
  %e = load volatile i32, ptr @.6.0
  %f = call i32 asm "movl ${1:c}(%rip), $0", "=r,i"(ptr @.6.address.1)
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %ef = add i32 %e, %f
  %abcd = add i32 %ab, %cd
  %all = add i32 %abcd, %ef
  ret i32 %all
}
; ---
; Any other global keeps its name, so assembly cannot have one that is named like a label.
; RUN: ll-c %s -o out.s
; EXIT: 1
; CHECK: error: in assembly, `@.L.1.1` would clash with a local label
@.L.1.1 = external global i32
; ---
; RUN: ll-c %s -o out.s
; EXIT: 1
; CHECK: error: in assembly, `@.Ltwin` would clash with a local label
@.Ltwin = external global i32
@twin = private global i32 1
