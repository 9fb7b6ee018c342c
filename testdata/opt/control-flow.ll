; RUN: ll-opt -passes=simplifycfg -verify-each -S %s
; CHECK: select i1 %c, i32 %sum, i32 %x
; CHECK-NOT: br
define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %end
then:
  %sum = add i32 %x, 1
  br label %end
end:
  %r = phi i32 [ %sum, %then ], [ %x, %entry ]
  ret i32 %r
}
; ---
; A division or a load that may trap stays behind its test.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK-NOT: select
define i32 @divide(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %end
then:
  %quotient = sdiv i32 %x, -1
  br label %end
end:
  %r = phi i32 [ %quotient, %then ], [ 7, %entry ]
  ret i32 %r
}
define i32 @read(i1 %c, ptr %p) {
entry:
  br i1 %c, label %then, label %end
then:
  %v = load i32, ptr %p
  br label %end
end:
  %r = phi i32 [ %v, %then ], [ 7, %entry ]
  ret i32 %r
}
; ---
; A constant that goes round a loop.
; RUN: ll-opt -passes=sccp -verify-each -S %s
; CHECK: ret i32 1
declare i1 @again()
define i32 @f() {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %y, %loop ]
  %y = sub i32 2, %x
  %c = call i1 @again()
  br i1 %c, label %loop, label %end
end:
  ret i32 %y
}
; ---
; The way in decides the second branch.
; RUN: ll-opt -passes=jump-threading,dce -verify-each -S %s
; CHECK: call void @a()
; CHECK: call void @b()
; CHECK-NOT: phi
declare void @a()
declare void @b()
define void @f(i1 %c) {
entry:
  br i1 %c, label %first, label %join
first:
  call void @a()
  br label %join
join:
  %flag = phi i32 [ 1, %first ], [ 0, %entry ]
  %set = icmp ne i32 %flag, 0
  br i1 %set, label %second, label %end
second:
  call void @b()
  br label %end
end:
  ret void
}
; ---
; The addresses of blocks follow them as other blocks go.
; RUN: ll-opt -O2 -verify-each %s -o out.bc && ll-i out.bc
; EXIT: 42
@table = global [2 x ptr] [ptr blockaddress(@main, %wrong), ptr blockaddress(@main, %right)]
define i32 @main(i32 %count) {
entry:
  br label %a
a:
  br label %b
b:
  %slot = getelementptr ptr, ptr @table, i32 %count
  %target = load ptr, ptr %slot
  indirectbr ptr %target, [label %wrong, label %right]
wrong:
  br label %end
right:
  br label %end
end:
  %r = phi i32 [ 1, %wrong ], [ 42, %right ]
  ret i32 %r
}
; ---
; Recursion that would overflow the stack becomes a loop.
; RUN: ll-opt -passes=tailcallelim -verify-each %s -o out.bc && ll-i out.bc
; EXIT: 128
define i64 @sum(i64 %n) {
entry:
  %done = icmp eq i64 %n, 0
  br i1 %done, label %end, label %more
more:
  %less = sub i64 %n, 1
  %rest = call i64 @sum(i64 %less)
  %total = add nsw i64 %rest, %n
  br label %end
end:
  %r = phi i64 [ 0, %entry ], [ %total, %more ]
  ret i64 %r
}
define i32 @main() {
  %total = call i64 @sum(i64 100000000)
  %r = trunc i64 %total to i32
  ret i32 %r
}
; ---
; A call that can see the caller's frame is no tail call.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK-NOT: tail call
declare void @use(ptr)
define void @f() {
  %x = alloca i32
  call void @use(ptr %x)
  ret void
}
