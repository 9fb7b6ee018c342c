; The C library calls back into the program: a comparator, a thread, a signal handler.
; PROGRAM
; OUT: 1 4 9
; OUT: 400000 0 7
; OUT: signal 10

@numbers = global [3 x i32] [i32 9, i32 1, i32 4]
@total = global i32 0
@own = thread_local global i32 7
@three = constant [10 x i8] c"%d %d %d\0A\00"
@signalled = constant [11 x i8] c"signal %d\0A\00"

declare i32 @printf(ptr, ...)
declare void @qsort(ptr, i64, i64, ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)
declare ptr @signal(i32, ptr)
declare i32 @raise(i32)

define i32 @compare(ptr %a, ptr %b) {
  %x = load i32, ptr %a
  %y = load i32, ptr %b
  %order = sub i32 %x, %y
  ret i32 %order
}

; Counts to 200,000 in its own variable and in the shared one, and gives how far apart from its start it ended.
define ptr @worker(ptr %unused) {
entry:
  %own = call ptr @llvm.threadlocal.address.p0(ptr @own)
  br label %loop
loop:
  %old = atomicrmw add ptr @total, i32 1 seq_cst
  %count = load i32, ptr %own
  %next = add i32 %count, 1
  store i32 %next, ptr %own
  %more = icmp ult i32 %next, 200007
  br i1 %more, label %loop, label %done
done:
  %off = sub i32 %next, 200007
  %result = inttoptr i32 %off to ptr
  ret ptr %result
}

define void @handler(i32 %number) {
  call i32 (ptr, ...) @printf(ptr @signalled, i32 %number)
  ret void
}

define i32 @main() {
  call void @qsort(ptr @numbers, i64 3, i64 4, ptr @compare)
  %sorted = load <3 x i32>, ptr @numbers, align 4
  %a = extractelement <3 x i32> %sorted, i32 0
  %b = extractelement <3 x i32> %sorted, i32 1
  %c = extractelement <3 x i32> %sorted, i32 2
  call i32 (ptr, ...) @printf(ptr @three, i32 %a, i32 %b, i32 %c)

  %first = alloca i64
  %second = alloca i64
  %answer = alloca i64
  call i32 @pthread_create(ptr %first, ptr null, ptr @worker, ptr null)
  call i32 @pthread_create(ptr %second, ptr null, ptr @worker, ptr null)
  %t1 = load i64, ptr %first
  %t2 = load i64, ptr %second
  call i32 @pthread_join(i64 %t1, ptr null)
  call i32 @pthread_join(i64 %t2, ptr %answer)
  %total = load i32, ptr @total
  %off = load i32, ptr %answer
  %mine = load i32, ptr @own
  call i32 (ptr, ...) @printf(ptr @three, i32 %total, i32 %off, i32 %mine)

  call ptr @signal(i32 10, ptr @handler)
  call i32 @raise(i32 10)
  ret i32 0
}
; ---
; longjmp over other frames finds the values that were computed before setjmp, however the code between used the frame.
; PROGRAM
; OUT: 3 15 2.500000

@buffer = global [200 x i8] zeroinitializer, align 16
@seed = global i32 5
@format = constant [10 x i8] c"%d %d %f\0A\00"

declare i32 @printf(ptr, ...)
declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32) noreturn

define void @descend(i32 %depth, double %noise) noinline {
  %bottom = icmp eq i32 %depth, 0
  br i1 %bottom, label %jump, label %deeper
deeper:
  %less = sub i32 %depth, 1
  call void @descend(i32 %less, double %noise)
  ret void
jump:
  call void @longjmp(ptr @buffer, i32 3)
  unreachable
}

define i32 @main() {
  %seed = load volatile i32, ptr @seed
  %kept = mul i32 %seed, 3
  %real = sitofp i32 %seed to double
  %half = fmul double %real, 0.5
  %status = call i32 @_setjmp(ptr @buffer)
  %first = icmp eq i32 %status, 0
  br i1 %first, label %go, label %back
go:
  %noise = fmul double %real, 1000.0
  call void @descend(i32 20, double %noise)
  call void @descend(i32 20, double %noise)
  ret i32 1
back:
  call i32 (ptr, ...) @printf(ptr @format, i32 %status, i32 %kept, double %half)
  ret i32 0
}
; ---
; An exception passes through a cleanup and through the C library's own frames.
; PROGRAM
; LINK: -lstdc++
; OUT: cleanup 2
; OUT: caught 42

@_ZTIi = external constant ptr
@_ZTIl = external constant ptr
@pair = global [2 x i32] [i32 2, i32 1]
@cleaning = constant [12 x i8] c"cleanup %d\0A\00"
@catching = constant [11 x i8] c"caught %d\0A\00"

declare i32 @printf(ptr, ...)
declare void @qsort(ptr, i64, i64, ptr)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)

define i32 @thrower(ptr %a, ptr %b) {
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  store i32 42, ptr %exception
  call void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null)
  unreachable
}

define void @middle() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @qsort(ptr @pair, i64 0, i64 4, ptr @thrower) to label %again unwind label %pad
again:
  invoke void @qsort(ptr @pair, i64 2, i64 4, ptr @thrower) to label %done unwind label %pad
done:
  ret void
pad:
  %which = phi i32 [ 1, %entry ], [ 2, %again ]
  %exception = landingpad { ptr, i32 } cleanup
  call i32 (ptr, ...) @printf(ptr @cleaning, i32 %which)
  resume { ptr, i32 } %exception
}

define i32 @main() personality ptr @__gxx_personality_v0 {
  invoke void @middle() to label %wrong unwind label %pad
wrong:
  ret i32 1
pad:
  %caught = landingpad { ptr, i32 } catch ptr @_ZTIl catch ptr @_ZTIi
  %selector = extractvalue { ptr, i32 } %caught, 1
  %int = call i32 @llvm.eh.typeid.for.p0(ptr @_ZTIi)
  %matches = icmp eq i32 %selector, %int
  br i1 %matches, label %right, label %wrong
right:
  %exception = extractvalue { ptr, i32 } %caught, 0
  %object = call ptr @__cxa_begin_catch(ptr %exception)
  %value = load i32, ptr %object
  call i32 (ptr, ...) @printf(ptr @catching, i32 %value)
  call void @__cxa_end_catch()
  ret i32 0
}
; ---
; Constructors run by priority, and after `exit` the handlers and then the destructors, which are first called then.
; PROGRAM
; OUT: first
; OUT: second
; OUT: handler
; OUT: last
; EXIT: 9

@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @second, ptr null }, { i32, ptr, ptr } { i32 101, ptr @first, ptr null }]
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @last, ptr null }]
@words = constant [4 x [8 x i8]] [[8 x i8] c"first\00\00\00", [8 x i8] c"second\00\00", [8 x i8] c"handler\00", [8 x i8] c"last\00\00\00\00"]

declare i32 @puts(ptr)
declare i32 @atexit(ptr)
declare void @exit(i32)

define void @say(i64 %index) {
  %word = getelementptr [8 x i8], ptr @words, i64 %index
  call i32 @puts(ptr %word)
  ret void
}
define void @first() { call void @say(i64 0) ret void }
define void @second() { call void @say(i64 1) ret void }
define void @handler() { call void @say(i64 2) ret void }
define void @last() { call void @say(i64 3) ret void }

define i32 @main() {
  call i32 @atexit(ptr @handler)
  call void @exit(i32 9)
  unreachable
}
; ---
; Module assembly and the module call each other.
; PROGRAM
; EXIT: 43

module asm ".text"
module asm ".globl bounce"
module asm "bounce: leal 1(%rdi), %edi; jmp double"

declare i32 @bounce(i32)

define i32 @double(i32 %n) {
  %twice = shl i32 %n, 1
  ret i32 %twice
}

define i32 @main() {
  %even = call i32 @bounce(i32 20)
  %odd = call i32 asm "incl $0", "=r,0,~{flags}"(i32 %even)
  ret i32 %odd
}
