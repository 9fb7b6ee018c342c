; Phis that exchange their values, and a loop with two entries.
; PROGRAM
; OUT: 2 3 1 1.0 8

@format = constant [18 x i8] c"%d %d %d %.1f %d\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main(i32 %count) {
entry:
  br label %rotate
rotate:
  %a = phi i32 [ 1, %entry ], [ %b, %rotate ]
  %b = phi i32 [ 2, %entry ], [ %c, %rotate ]
  %c = phi i32 [ 3, %entry ], [ %a, %rotate ]
  %x = phi double [ 1.0, %entry ], [ %y, %rotate ]
  %y = phi double [ 2.0, %entry ], [ %x, %rotate ]
  %round = phi i32 [ 0, %entry ], [ %next, %rotate ]
  %next = add i32 %round, %count
  %more = icmp ult i32 %round, 4
  br i1 %more, label %rotate, label %choose
choose:
  %odd = trunc i32 %count to i1
  br i1 %odd, label %right, label %left
left:
  %from_left = phi i32 [ 0, %choose ], [ %tripled, %right ]
  %plus = add i32 %from_left, 2
  %big = icmp ugt i32 %plus, 7
  br i1 %big, label %done, label %right
right:
  %from_right = phi i32 [ 0, %choose ], [ %plus, %left ]
  %tripled = mul i32 %from_right, 3
  br label %left
done:
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c, double %x, i32 %plus)
  ret i32 0
}
; ---
; Several indirect branches share their targets, each with its own values for the phis.
; PROGRAM
; EXIT: 22

@program = constant [5 x ptr] [ptr blockaddress(@main, %add), ptr blockaddress(@main, %double), ptr blockaddress(@main, %add), ptr blockaddress(@main, %double), ptr blockaddress(@main, %stop)]

define i32 @main(i32 %start) {
entry:
  %first = load ptr, ptr @program
  indirectbr ptr %first, [label %add, label %double]
add:
  %add.at = phi ptr [ @program, %entry ], [ %double.next, %double ]
  %add.in = phi i32 [ %start, %entry ], [ %doubled, %double ]
  %added = add i32 %add.in, 3
  %add.next = getelementptr ptr, ptr %add.at, i64 1
  %add.to = load ptr, ptr %add.next
  indirectbr ptr %add.to, [label %double, label %stop]
double:
  %double.at = phi ptr [ @program, %entry ], [ %add.next, %add ]
  %double.in = phi i32 [ 100, %entry ], [ %added, %add ]
  %doubled = shl i32 %double.in, 1
  %double.next = getelementptr ptr, ptr %double.at, i64 1
  %double.to = load ptr, ptr %double.next
  indirectbr ptr %double.to, [label %add, label %stop]
stop:
  %result = phi i32 [ %added, %add ], [ %doubled, %double ]
  ret i32 %result
}
; ---
; A tail call whose result reaches the return through a phi takes no stack.
; RUN: ll-c -O2 -filetype=exe %s -o program && ./program
; EXIT: 5

define i32 @count_down(i64 %n) {
entry:
  %is_zero = icmp eq i64 %n, 0
  br i1 %is_zero, label %return, label %again
again:
  %less = sub i64 %n, 1
  %result = tail call i32 @count_down(i64 %less)
  br label %return
return:
  %value = phi i32 [ 5, %entry ], [ %result, %again ]
  ret i32 %value
}

define i32 @main() {
  %result = call i32 @count_down(i64 50000000)
  ret i32 %result
}
; ---
; The test for an early return comes before the frame, and division by a constant is a multiplication.
; RUN: ll-c %s -o -
; CHECK: guarded:
; CHECK: test
; CHECK: .cfi_def_cfa
; CHECK: call
; CHECK-NOT: div

declare i32 @work(i32)

define i32 @guarded(i32 %n) {
entry:
  %variable = alloca i32
  store i32 %n, ptr %variable
  %is_zero = icmp eq i32 %n, 0
  br i1 %is_zero, label %early, label %late
early:
  ret i32 0
late:
  %result = call i32 @work(i32 %n)
  %again = load i32, ptr %variable
  %tenth = sdiv i32 %again, 10
  %sum = add i32 %result, %tenth
  ret i32 %sum
}
; ---
; Variables and the fields of structs live in registers.
; RUN: ll-c %s -o -
; CHECK: add
; CHECK-NOT: (%rsp)
; CHECK-NOT: (%rbp)

define i64 @triangle(i64 %n) {
entry:
  %state = alloca { i64, i64 }
  %sum = getelementptr { i64, i64 }, ptr %state, i32 0, i32 1
  store i64 %n, ptr %state
  store i64 0, ptr %sum
  br label %loop
loop:
  %left = load i64, ptr %state
  %old = load i64, ptr %sum
  %new = add i64 %old, %left
  store i64 %new, ptr %sum
  %less = sub i64 %left, 1
  store i64 %less, ptr %state
  %more = icmp sgt i64 %less, 0
  br i1 %more, label %loop, label %done
done:
  %result = load i64, ptr %sum
  ret i64 %result
}
