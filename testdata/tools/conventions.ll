; Arguments may come from files, and flags that change nothing are skipped.
; RUN: echo "-enable-tbaa -O0 @inner" > outer && echo "-o 'a name.s'" > inner && ll-c @outer -opaque-pointers=1 %s && ls
; CHECK: a name.s
; RUN: echo "-S -O1" > flags && ll-opt @flags -tbaa %s
; CHECK: define
; RUN: echo @loop > loop && ll-as @loop
; EXIT: 1
; CHECK: includes itself
; RUN: ll-c -stack-alignment=32 %s
; EXIT: 1
; CHECK: stack-alignment
; RUN: ll-c -O3 -time-passes %s -o out.s
; CHECK: s  reading
; CHECK: s  optimising
; CHECK: compiling
; RUN: ll-dis -describe man && ll-i -describe bash
; CHECK: .TH ll-dis
; CHECK: complete -F
define i32 @main() {
  ret i32 0
}
; ---
; A run that is killed as it writes leaves the old output, and nothing else.
; RUN: echo old > out.s && (ulimit -c 0; ulimit -f 1; ll-c %s -o out.s); ls -A && cat out.s
; CHECK: old
; CHECK-NOT: .ll-
@large = global <4096 x i32> splat (i32 7)
