; The loop is rotated, its invariant load and product are hoisted, the total stays in a register and the counter is
; widened.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: icmp sgt i32 %n, 0
; CHECK: load i32, ptr %scale
; CHECK: mul
; CHECK: phi i64
; CHECK: br i1
; CHECK: store i32
define void @f(ptr noalias %total, ptr %scale, ptr %a, i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %end
body:
  %s = load i32, ptr %scale
  %square = mul i32 %s, %s
  %index = sext i32 %i to i64
  %element = getelementptr i32, ptr %a, i64 %index
  %v = load i32, ptr %element
  %term = xor i32 %v, %square
  %old = load i32, ptr %total
  %new = add i32 %old, %term
  store i32 %new, ptr %total
  %next = add nsw i32 %i, 1
  br label %test
end:
  ret void
}
; ---
; What may trap or race stays under its condition, and behind a call that may not return.
; RUN: ll-opt -passes=licm -verify-each -S %s
; CHECK: loop:
; CHECK: call i1 @check()
; CHECK: udiv
; CHECK: then:
; CHECK: load i32, ptr %p
; CHECK: store i32 %sum, ptr @g
; CHECK: end:
@g = global i32 0
declare i1 @check() memory(none)
define void @f(ptr noalias %p, i32 %d) {
entry:
  br label %loop
loop:
  %c = call i1 @check()
  %quotient = udiv i32 100, %d
  br i1 %c, label %then, label %latch
then:
  %v = load i32, ptr %p
  %sum = add i32 %v, %quotient
  store i32 %sum, ptr @g
  br label %latch
latch:
  %again = call i1 @check()
  br i1 %again, label %loop, label %end
end:
  ret void
}
; ---
; A short loop is unrolled and folded.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: ret i32 120
define i32 @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %product = phi i32 [ 1, %entry ], [ %more, %loop ]
  %more = mul i32 %product, %i
  %next = add nsw i32 %i, 1
  %again = icmp sle i32 %next, 5
  br i1 %again, label %loop, label %end
end:
  ret i32 %more
}
; ---
; A fill becomes a memset of just its elements; a copy between overlapping arrays stays a loop.
; RUN: ll-opt -O2 -verify-each -S %s | tee out.ll && ll-i out.ll
; EXIT: 7
; CHECK: call void @llvm.memset
; CHECK-NOT: memcpy
@a = global [8 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8]
define void @fill(ptr %p, i64 %n) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [ 1, %entry ], [ %next, %loop ]
  %element = getelementptr i32, ptr %p, i64 %i
  store i32 0, ptr %element
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}
define void @copy(ptr %to, ptr %from, i64 %n) noinline {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr i32, ptr %from, i64 %i
  %target = getelementptr i32, ptr %to, i64 %i
  %v = load i32, ptr %source
  store i32 %v, ptr %target
  %next = add nsw i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}
define i32 @main() {
  call void @fill(ptr @a, i64 5)
  call void @copy(ptr getelementptr (i32, ptr @a, i64 6), ptr getelementptr (i32, ptr @a, i64 5), i64 2)
  %first = load i32, ptr @a
  %filled = load i32, ptr getelementptr (i32, ptr @a, i64 4)
  %last = load i32, ptr getelementptr (i32, ptr @a, i64 7)
  %sum = add i32 %first, %filled
  %r = add i32 %sum, %last
  ret i32 %r
}
; ---
; A loop that does nothing goes if it is known to end.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: @ends
; CHECK: ret void
; CHECK: @may_not_end
; CHECK: br i1
; CHECK-NOT: icmp slt
define void @ends(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, 2
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}
define void @may_not_end(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 2
  %again = icmp ne i32 %next, %n
  br i1 %again, label %loop, label %end
end:
  ret void
}
