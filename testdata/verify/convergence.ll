; Loops within loops, each with its own token, and an outer token that is used again once the inner are done with.
; RUN: ll-as %s -disable-output
declare void @step() convergent
define void @f(i1 %again) {
  %whole = call token @llvm.experimental.convergence.anchor()
  br label %outer
outer:
  %row = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %whole) ]
  br label %inner
inner:
  %cell = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %row) ]
  call void @step() [ "convergencectrl"(token %cell) ]
  br i1 %again, label %inner, label %latch
latch:
  call void @step() [ "convergencectrl"(token %row) ]
  br i1 %again, label %outer, label %done
done:
  call void @step() [ "convergencectrl"(token %whole) ]
  ret void
}
; ---
declare void @step() convergent
define void @f() {
  %whole = call token @llvm.experimental.convergence.anchor()
  br label %loop
loop:
  call void @step() [ "convergencectrl"(token %whole) ] ; ERROR: only the loop intrinsic can use
  br label %loop
}
; ---
; A cycle with two entries has no place for it.
define void @f(i1 %which) {
  %whole = call token @llvm.experimental.convergence.anchor()
  br i1 %which, label %a, label %b
a:
  %turn = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %whole) ] ; ERROR: the only block through which
  br label %b
b:
  br label %a
}
; ---
define void @f() {
  %whole = call token @llvm.experimental.convergence.anchor()
  br label %head
head:
  br label %latch
latch:
  %turn = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %whole) ] ; ERROR: the only block through which
  br label %head
}
; ---
declare void @step() convergent
define void @f() {
  %older = call token @llvm.experimental.convergence.anchor()
  %newer = call token @llvm.experimental.convergence.anchor()
  call void @step() [ "convergencectrl"(token %older) ] ; ERROR: while `%newer` is still needed
  br label %next
next:
  call void @step() [ "convergencectrl"(token %newer) ]
  ret void
}
