; A store is forwarded past a store to another field, to another type, and past a call that cannot see it.
; RUN: ll-opt -passes=gvn -verify-each -S %s
; CHECK: ret i32 %x
declare void @reads() memory(read)
define i32 @f(ptr %p, ptr %q, i32 %x) {
  store i32 %x, ptr %p, !tbaa !0
  %next = getelementptr i8, ptr %p, i64 4
  store i32 0, ptr %next
  store float 0.0, ptr %q, !tbaa !1
  call void @reads()
  %r = load i32, ptr %p, !tbaa !0
  ret i32 %r
}
!0 = !{!2, !2, i64 0}
!1 = !{!3, !3, i64 0}
!2 = !{!"int", !4, i64 0}
!3 = !{!"float", !4, i64 0}
!4 = !{!"char", !5, i64 0}
!5 = !{!"root"}
; ---
; Each load is needed: after a pointer that may be the same, a call, a fence and an acquiring load.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: %a = load
; CHECK: %b = load
; CHECK: %c = load
; CHECK: %d = load
; CHECK: %e = load
declare void @unknown()
declare void @use(i32, i32, i32, i32, i32)
define void @f(ptr %p, ptr %q) {
  %a = load i32, ptr %p
  store i8 0, ptr %q
  %b = load i32, ptr %p
  call void @unknown()
  %c = load i32, ptr %p
  fence acquire
  %d = load i32, ptr %p
  load atomic i32, ptr %q acquire, align 4
  %e = load i32, ptr %p
  call void @use(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e)
  ret void
}
; ---
; What is kept of two equal instructions promises only what both did.
; RUN: ll-opt -passes=gvn -verify-each -S %s
; CHECK: call void @use(i32 %a, i32 %a, ptr %c, ptr %c)
; CHECK-NOT: nsw
; CHECK-NOT: !nonnull
declare void @use(i32, i32, ptr, ptr)
define void @f(i32 %x, ptr %p) {
  %a = add nsw i32 %x, 1
  %b = add i32 1, %x
  %c = load ptr, ptr %p, !nonnull !{}
  %d = load ptr, ptr %p
  call void @use(i32 %a, i32 %b, ptr %c, ptr %d)
  ret void
}
; ---
; A load that is known on one path moves to the other.
; RUN: ll-opt -passes=gvn -verify-each -S %s
; CHECK: load i32, ptr %p
; CHECK: %r = phi i32
define i32 @f(ptr %p, i1 %c) {
entry:
  br i1 %c, label %set, label %skip
set:
  store i32 5, ptr %p
  br label %end
skip:
  br label %end
end:
  %r = load i32, ptr %p
  ret i32 %r
}
; ---
; a[i + 1] of one time round is a[i] of the next.
; RUN: ll-opt -O2 -verify-each %s -o out.bc && ll-i out.bc
; EXIT: 100
@a = global [101 x i32] zeroinitializer
define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %this = getelementptr i32, ptr @a, i64 %i
  %v = load i32, ptr %this
  %w = add i32 %v, 1
  %following = getelementptr i8, ptr %this, i64 4
  store i32 %w, ptr %following
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %end
end:
  ret i32 %w
}
; ---
; A store goes if it is overwritten, but not if a call that may throw or a read comes first.
; RUN: ll-opt -passes=dse -verify-each -S %s
; CHECK: store i32 2
; CHECK: store i32 3
; CHECK: store i32 4
; CHECK-NOT: store i32 1
; CHECK-NOT: alloca
declare void @throws() memory(none)
define i32 @f(ptr %p, ptr %q) {
  %unread = alloca [4 x i32]
  store i32 1, ptr %unread
  store i32 1, ptr %p
  store i32 2, ptr %p
  call void @throws()
  store i32 3, ptr %p
  %r = load i32, ptr %q
  store i32 4, ptr %p
  ret i32 %r
}
; ---
; An allocation that fails sets `errno`.
; RUN: ll-opt -O2 -verify-each %s -o out.bc && ll-i out.bc
; EXIT: 12
@kept = global ptr null
declare ptr @malloc(i64)
declare ptr @__errno_location() memory(none)
define i32 @main() {
  %errno = call ptr @__errno_location()
  store i32 0, ptr %errno
  %block = call ptr @malloc(i64 -4096)
  %code = load i32, ptr %errno
  store volatile ptr %block, ptr @kept
  ret i32 %code
}
