; Text, bitcode and archives link into one program.
; RUN: echo 'define i32 @twice(i32 %a) { %r = mul i32 %a, 2 ret i32 %r }' > twice.ll && ll-link %s twice.ll -o all.bc && ll-i all.bc
; CHECK: number is 10
; RUN: echo 'define void @spare() { ret void }' | ll-as -o spare.bc && ll-as twice.ll && ar rcS library.a twice.bc spare.bc && ll-link -S %s library.a
; CHECK: define i32 @twice
; CHECK: define void @spare
; RUN: ll-link -S --only-needed --internalize %s library.a
; CHECK: define i32 @main
; CHECK: define internal i32 @twice
; CHECK-NOT: @spare
; RUN: ar rcST thin.a twice.bc && ll-link -S %s thin.a
; CHECK: define i32 @twice
; RUN: ll-link %s twice.ll library.a -o never.bc || ! test -e never.bc
; CHECK: ll-link: error: @twice is defined in both twice.ll and library.a(twice.bc)
; RUN: echo 'define i32 @twice(i32 %a) { ret i32 77 }' > other.ll && ll-link %s twice.ll --override other.ll | ll-i
; CHECK: number is 77
; RUN: head -c 100 library.a > cut.a && ll-link %s cut.a -o never.bc
; EXIT: 1
; CHECK: cut.a: error: the archive is damaged
@format = private constant [14 x i8] c"number is %d\0A\00"
declare i32 @printf(ptr, ...)
declare i32 @twice(i32)
define i32 @main() {
  %n = call i32 @twice(i32 5)
  call i32 (ptr, ...) @printf(ptr @format, i32 %n)
  ret i32 0
}
; ---
; Each linkage. The lines that start with `;2 ` are the second module.
; RUN: sed -n 's/^;2 //p' %s > second.ll && ll-link -S %s second.ll | ll-as | ll-dis
; CHECK: @first_weak = weak global i32 1
; CHECK: @local.1 = internal global i32 1
; CHECK: @list = appending global [3 x i32] [i32 1, i32 2, i32 3]
; CHECK: @users = global [5 x ptr] [ptr @local.1, ptr @optional, ptr @once, ptr @inlinable, ptr @hidden]
; CHECK: @strong = global i32 2
; CHECK: @shared = common global i64 0, align 16
; CHECK: @local = global i32 2
; CHECK: @optional = external global i32
; CHECK: @once = weak global i32 2
; CHECK: @inlinable = global i32 2
; CHECK: @hidden = hidden global i32 2
; CHECK-NOT: @unused
@strong = weak global i32 1
@first_weak = weak global i32 1
@shared = common global i32 0, align 16
@local = internal global i32 1
@optional = extern_weak global i32
@once = linkonce global i32 1
@inlinable = available_externally global i32 1
@hidden = external hidden global i32
@unused = linkonce_odr global i32 1
@list = appending global [2 x i32] [i32 1, i32 2]
@users = global [5 x ptr] [ptr @local, ptr @optional, ptr @once, ptr @inlinable, ptr @hidden]
;2 @strong = global i32 2
;2 @first_weak = weak global i32 2
;2 @shared = common global i64 0, align 8
;2 @local = global i32 2
;2 @optional = external global i32
;2 @once = weak global i32 2
;2 @inlinable = global i32 2
;2 @hidden = global i32 2
;2 @list = appending global [1 x i32] [i32 3]
; ---
; A comdat comes whole from one module, with its constructor.
; RUN: sed -n 's/^;2 //p' %s > second.ll && ll-link -S %s second.ll | ll-as | ll-dis
; CHECK: @any = weak_odr global i32 1
; CHECK: @llvm.global_ctors = appending global [1 x
; CHECK: @largest = weak_odr global i64 2
; CHECK-NOT: @start.1
; RUN: printf '$any = comdat samesize\n@any = global i32 0, comdat' > third.ll && ll-link %s third.ll -o never.bc
; EXIT: 1
; CHECK: the comdat $any has different selection kinds in case.ll and in third.ll
$any = comdat any
$largest = comdat largest
@any = weak_odr global i32 1, comdat
@largest = weak_odr global i32 1, comdat
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr @any }]
define internal void @start() comdat($any) { ret void }
;2 $any = comdat any
;2 $largest = comdat largest
;2 @any = global i32 2, comdat
;2 @largest = weak_odr global i64 2, comdat
;2 @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr @any }]
;2 define internal void @start() comdat($any) { ret void }
; ---
; An alias keeps the definition that it was written beside.
; RUN: sed -n 's/^;2 //p' %s > second.ll && ll-link %s second.ll | ll-i
; EXIT: 12
@original = alias i32 (), ptr @f
define weak i32 @f() { ret i32 10 }
define i32 @main() {
  %a = call i32 @original()
  %b = call i32 @f()
  %r = add i32 %a, %b
  ret i32 %r
}
;2 define i32 @f() { ret i32 2 }
