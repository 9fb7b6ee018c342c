; RUN: ll-i %s 2>&1; echo "status $?"
; CHECK: error: the program accessed memory that it may not, at 0x10 (SIGSEGV)
; CHECK: 0: @read at case.ll:14:3
; CHECK: 1: @main at case.ll:19:3
; CHECK: status 139
; RUN: ll-i -force-interpreter %s 2>&1; echo "status $?"
; CHECK: 0: @read at case.ll:14:3
; CHECK: 1: @main at case.ll:19:3
; CHECK: status 139

define i32 @read(ptr %base, i32 %index) {
  %next = add i32 %index, 1
  %field = getelementptr i32, ptr %base, i32 %next
  %value = load i32, ptr %field
  ret i32 %value
}

define i32 @main() {
  %value = call i32 @read(ptr null, i32 3)
  ret i32 %value
}
; ---
; RUN: ll-i %s 2>&1; echo "status $?"
; CHECK: error: the program overflowed its stack
; CHECK: @forever at case.ll:
; CHECK: more times
; CHECK: status 139
; RUN: ll-i -force-interpreter %s 2>&1; echo "status $?"
; CHECK: error: the program overflowed its stack
; CHECK: @forever at case.ll:
; CHECK: status 139

define i32 @forever(i32 %depth) {
  %deeper = add i32 %depth, 1
  %result = call i32 @forever(i32 %deeper)
  %sum = add i32 %result, 1
  ret i32 %sum
}

define i32 @main() {
  %result = call i32 @forever(i32 0)
  ret i32 %result
}
; ---
; With debug info, the lines are the source's.
; RUN: for flag in -O0 -force-interpreter; do ll-i $flag %s; echo "status $?"; done 2>&1
; CHECK: error: the program reached `unreachable`
; CHECK: 0: helper (inlined) at source.c:3:5
; CHECK: 1: @main at source.c:9:12
; CHECK: status 132
; CHECK: 1: @main at source.c:9:12
; CHECK: status 132

define i32 @main() !dbg !3 {
  unreachable, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "source.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "main", file: !1, line: 8, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "helper", file: !1, line: 2, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DISubroutineType(types: !{})
!6 = !DILocation(line: 3, column: 5, scope: !4, inlinedAt: !7)
!7 = !DILocation(line: 9, column: 12, scope: !3)
; ---
; A loop that has moved to optimised code is still one frame.
; RUN: for flag in -O2 -force-interpreter; do ll-i $flag %s; echo "status $?"; done 2>&1
; CHECK: error: the program divided by zero
; CHECK: 0: @main at case.ll:85:3
; CHECK: status 136
; CHECK: 0: @main at case.ll:85:3
; CHECK: status 136
; CHECK-NOT: 1: @main

define i32 @main() {
entry:
  br label %loop
loop:
  %left = phi i32 [ 5000000, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %next = sub i32 %left, 1
  %share = udiv i32 1000, %left
  %more = add i32 %sum, %share
  %done = icmp eq i32 %more, -1
  br i1 %done, label %exit, label %loop
exit:
  ret i32 0
}
