; RUN: ll-i --trace %s
; EXIT: 6
; CHECK: @main %0:
; CHECK: %pair = insertvalue { i8, double } { i8 -1, double 0.000000e+00 }, double 1.500000e+00, 1  ; %pair = { -1, 1.5 }
; CHECK: %r = call i32 @sum(i32 3)
; CHECK: @sum %entry:
; CHECK: @sum %loop:
; CHECK: ; %i = 3
; CHECK: %more = add i32 %total, %i  ; %total = 0, %i = 3 -> %more = 3
; CHECK: br i1 %done, label %end, label %loop  ; %done = false
; CHECK: ret i32 %more  ; %more = 6
; CHECK: (returned)  ; %r = 6
; RUN: ll-i --check --trace=main %s
; EXIT: 6
; CHECK: ret i32 %r  ; %r = 6
; CHECK-NOT: %total
; RUN: ! ll-i --trace=summ %s
; CHECK: no function called `summ` is defined
; CHECK: did you mean `sum`?
; RUN: ll-dis --cfg %s && cat case.dot
; CHECK: label="@sum"
; CHECK: f0b1 [label="%loop:\l  %i = phi
; CHECK: f0b1 -> f0b1 [label="false", style=dashed]
; CHECK: f0b1 -> f0b2 [label="true"]
; CHECK: %\"<odd> \\22name\\22\":\l
; CHECK: [label="1, 2"]
; RUN: ll-dis --cfg=pick %s -o pick.svg && cat pick.svg
; CHECK: <svg
; CHECK: >default</text>
; CHECK: %"&lt;odd&gt; \22name\22"</text>
; CHECK-NOT: @sum
define i32 @sum(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %total, %i
  %next = sub i32 %i, 1
  %done = icmp eq i32 %next, 0
  br i1 %done, label %end, label %loop
end:
  ret i32 %more
}
define void @pick(i32 %n) {
  switch i32 %n, label %end [ i32 1, label %"<odd> \22name\22"  i32 2, label %"<odd> \22name\22" ]
"<odd> \22name\22":
  br label %end
end:
  ret void
}
define i32 @main() {
  %pair = insertvalue { i8, double } { i8 -1, double 0.0 }, double 1.5, 1
  %r = call i32 @sum(i32 3)
  ret i32 %r
}
