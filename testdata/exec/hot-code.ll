; A call that never leaves its loops moves to optimised code with all its state: variables in registers and in the
; frame, one whose address is known elsewhere, values from before the loop, and stack that was taken at run time.
; It goes round until the optimised code, which alone has a frame beneath it, has run for a while.
; PROGRAM: jit
; OUT: 1 1 1 1 1

@shared = global ptr null
@format = constant [16 x i8] c"%d %d %d %d %d\0A\00"

declare i32 @printf(ptr, ...)
declare i32 @backtrace(ptr, i32)
declare i32 @usleep(i32)

define i32 @depth() {
  %frames = alloca [64 x ptr]
  %count = call i32 @backtrace(ptr %frames, i32 64)
  ret i32 %count
}

define void @bump() {
  %address = load ptr, ptr @shared
  %old = load i64, ptr %address
  %new = add i64 %old, 1
  store i64 %new, ptr %address
  ret void
}

define i32 @main(i32 %count) {
entry:
  %rounds = alloca i64
  %real = alloca double
  %escaped = alloca i64
  %taken = alloca i64, i32 %count
  store i64 0, ptr %rounds
  store double 0.0, ptr %real
  store i64 0, ptr %escaped
  store i64 0, ptr %taken
  store ptr %escaped, ptr @shared
  %step = zext i32 %count to i64
  %first_depth = call i32 @depth()
  br label %outer
outer:
  %outer_count = phi i64 [ 0, %entry ], [ %next_outer, %latch ]
  %moved_count = phi i32 [ 0, %entry ], [ %next_moved, %latch ]
  %next_outer = add i64 %outer_count, %step
  br label %inner
inner:
  %i = phi i32 [ 0, %outer ], [ %next_i, %inner ]
  %old_rounds = load i64, ptr %rounds
  %new_rounds = add i64 %old_rounds, %step
  store i64 %new_rounds, ptr %rounds
  %old_real = load double, ptr %real
  %new_real = fadd double %old_real, 1.0
  store double %new_real, ptr %real
  %next_i = add i32 %i, 1
  %more = icmp ult i32 %next_i, 5000
  br i1 %more, label %inner, label %latch
latch:
  call void @bump()
  store i64 %next_outer, ptr %taken
  call i32 @usleep(i32 100)
  %now = call i32 @depth()
  %has_moved = icmp ne i32 %now, %first_depth
  %moved = zext i1 %has_moved to i32
  %next_moved = add i32 %moved_count, %moved
  %is_early = icmp ult i32 %next_moved, 5
  %has_time = icmp ult i64 %next_outer, 100000
  %goes_on = and i1 %is_early, %has_time
  br i1 %goes_on, label %outer, label %done
done:
  %expected = mul i64 %next_outer, 5000
  %total = load i64, ptr %rounds
  %total_real = load double, ptr %real
  %as_integer = fptosi double %total_real to i64
  %bumps = load i64, ptr %escaped
  %last = load i64, ptr %taken
  %a = icmp eq i64 %total, %expected
  %b = icmp eq i64 %as_integer, %expected
  %c = icmp eq i64 %bumps, %next_outer
  %d = icmp eq i64 %last, %next_outer
  call i32 (ptr, ...) @printf(ptr @format, i1 zeroext %has_moved, i1 zeroext %a, i1 zeroext %b, i1 zeroext %c, i1 zeroext %d)
  ret i32 0
}
; ---
; Children that are forked while functions are being optimised can still have theirs compiled.
; PROGRAM: jit interpret
; EXIT: 40

declare i32 @fork()
declare i32 @wait(ptr)
declare void @_exit(i32)

define i32 @fibonacci(i32 %n) {
  %small = icmp ult i32 %n, 2
  br i1 %small, label %base, label %recurse
base:
  ret i32 %n
recurse:
  %one = sub i32 %n, 1
  %two = sub i32 %n, 2
  %a = call i32 @fibonacci(i32 %one)
  %b = call i32 @fibonacci(i32 %two)
  %sum = add i32 %a, %b
  ret i32 %sum
}

define void @child() {
  %value = call i32 @fibonacci(i32 20)
  %right = icmp eq i32 %value, 6765
  %status = select i1 %right, i32 2, i32 0
  call void @_exit(i32 %status)
  unreachable
}

define i32 @main() {
entry:
  %status = alloca i32
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %parent ]
  %sum = phi i32 [ 0, %entry ], [ %more, %parent ]
  call i32 @fibonacci(i32 %round)
  %id = call i32 @fork()
  %is_child = icmp eq i32 %id, 0
  br i1 %is_child, label %child, label %parent
child:
  call void @child()
  unreachable
parent:
  call i32 @wait(ptr %status)
  %word = load i32, ptr %status
  %code = lshr i32 %word, 8
  %more = add i32 %sum, %code
  %next = add i32 %round, 1
  %goes_on = icmp ult i32 %next, 20
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %more
}
