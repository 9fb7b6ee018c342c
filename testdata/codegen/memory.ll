; Two threads count with each kind of atomic operation, and each has its own thread-local variables.
; PROGRAM
; OUT: 7 20000 120000 40000 4111
@format = private constant [19 x i8] c"%d %g %ld %ld %d\0A\00\00"
@added = global i32 0
@real = global double 0.0
@wide = global i128 0, align 16
@general = thread_local global i32 1
@dynamic = internal thread_local(localdynamic) global i32 10
@initial = thread_local(initialexec) global i32 100
@local = internal thread_local(localexec) global i32 0
declare i32 @printf(ptr, ...)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

define void @bump(ptr %p) {
  %old = load volatile i32, ptr %p
  %new = add i32 %old, 1000
  store volatile i32 %new, ptr %p
  ret void
}

define ptr @count(ptr) "target-features"="+cx16" {
entry:
  call void @bump(ptr @general)
  call void @bump(ptr @dynamic)
  call void @bump(ptr @initial)
  call void @bump(ptr @local)
  br label %loop
loop:
  %turn = phi i32 [0, %entry], [%next, %loop]
  atomicrmw add ptr @added, i32 1 monotonic
  atomicrmw fadd ptr @real, double 0.5 seq_cst
  atomicrmw add ptr @wide, i128 u0x10000000000000003 acq_rel
  fence seq_cst
  %next = add i32 %turn, 1
  %done = icmp eq i32 %next, 20000
  br i1 %done, label %exit, label %loop
exit:
  ret ptr null
}

define i32 @main() {
  %thread = alloca i64
  call i32 @pthread_create(ptr %thread, ptr null, ptr @count, ptr null)
  call ptr @count(ptr null)
  %id = load i64, ptr %thread
  call i32 @pthread_join(i64 %id, ptr null)
  %both = cmpxchg ptr @added, i32 40000, i32 7 seq_cst monotonic
  %a = load atomic i32, ptr @added acquire, align 4
  %b = load double, ptr @real
  %low = load i64, ptr @wide
  %high = load i64, ptr getelementptr (i64, ptr @wide, i64 1)
  %t1 = load i32, ptr @general
  %t2 = load i32, ptr @dynamic
  %t3 = load i32, ptr @initial
  %t4 = load i32, ptr @local
  %s1 = add i32 %t1, %t2
  %s2 = add i32 %t3, %t4
  %sum = add i32 %s1, %s2
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, double %b, i64 %low, i64 %high, i32 %sum)
  ret i32 0
}
; ---
; Stack memory is aligned as asked, whether its size is known or not, and `llvm.stackrestore` gives it back.
; PROGRAM
; EXIT: 0
define i32 @main(i32 %count) "probe-stack"="inline-asm" {
entry:
  %fixed = alloca [100000 x i8], align 256
  %start = ptrtoint ptr %fixed to i32
  br label %loop
loop:
  %turn = phi i32 [0, %entry], [%next, %loop]
  %bits = phi i32 [%start, %entry], [%all, %loop]
  %stack = call ptr @llvm.stacksave()
  %grown = alloca [50001 x i8], i32 %count, align 256
  store volatile i8 1, ptr %grown
  %address = ptrtoint ptr %grown to i32
  %all = or i32 %bits, %address
  call void @llvm.stackrestore(ptr %stack)
  %next = add i32 %turn, 1
  %done = icmp eq i32 %next, 1000
  br i1 %done, label %exit, label %loop
exit:
  %misaligned = and i32 %all, 255
  ret i32 %misaligned
}
; ---
; A probed frame meets the guard page, and so cannot step over it to the memory below.
; RUN: ll-c -filetype=exe %s && sh -c ./case 2>&1; echo "status $?"
; CHECK: status 139
; RUN: sed 's/"probe-stack"="inline-asm"//' %s | ll-c -filetype=exe -o unprobed && ./unprobed
declare ptr @mmap(ptr, i64, i32, i32, i32, i64)
declare i32 @mprotect(ptr, i64, i32)

define void @large() "probe-stack"="inline-asm" {
  %memory = alloca [40000 x i8]
  store volatile i8 1, ptr %memory
  ret void
}

define i32 @main() {
  %stack = call ptr @mmap(ptr null, i64 65536, i32 3, i32 34, i32 -1, i64 0)
  %guard = getelementptr i8, ptr %stack, i64 49152
  call i32 @mprotect(ptr %guard, i64 4096, i32 0)
  %top = getelementptr i8, ptr %stack, i64 65536
  call void asm sideeffect "movq %rsp, %rbx; movq $0, %rsp; call large@PLT; movq %rbx, %rsp", "r,~{rbx}"(ptr %top)
  ret i32 0
}
; ---
; A stack protector notices an overrun.
; RUN: ll-c -filetype=exe %s && ./case && sh -c './case overrun' 2>&1; echo "status $?"
; CHECK: stack smashing detected
; CHECK: status 134
define i32 @main(i32 %count) ssp {
  %buffer = alloca [8 x i8]
  %size = mul i32 %count, 8
  call void @llvm.memset(ptr %buffer, i8 1, i32 %size, i1 true)
  ret i32 0
}
; ---
; Each level protects more functions.
; RUN: ll-c %s -o - | grep -E '^[a-z_]+:|stack_chk' | tr -d '\n\t'
; CHECK: words:scalar:strong_words:callq__stack_chk_fail@PLTrequired:callq__stack_chk_fail@PLT
declare void @use(ptr)

define void @words() ssp {
  %array = alloca [1 x i32]
  call void @use(ptr %array)
  ret void
}

define void @scalar() sspstrong {
  %variable = alloca i32
  store i32 0, ptr %variable
  ret void
}

define void @strong_words() sspstrong {
  %array = alloca [1 x i32]
  call void @use(ptr %array)
  ret void
}

define void @required() sspreq {
  ret void
}
