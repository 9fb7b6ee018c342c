; Broken debug info is dropped, everywhere, with one located warning.
; RUN: ll-as %s && ll-dis case.bc -o -
; CHECK: ret void
; CHECK: case.ll:11:3: warning: this location belongs to another function's `!DISubprogram`
; CHECK-NOT: !llvm.dbg.cu
; CHECK-NOT: @good() !dbg
define void @good() !dbg !3 {
  ret void, !dbg !5
}
define void @bad() !dbg !4 {
  ret void, !dbg !5
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "good", spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "bad", spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocation(line: 1, scope: !3)
; ---
; So is debug info of an old version.
; RUN: ll-as %s && ll-dis case.bc -o -
; CHECK: warning: dropping the debug info: its version is 1
; CHECK-NOT: !dbg
define void @f() {
  ret void, !dbg !1
}
!llvm.module.flags = !{!0}
!0 = metadata !{i32 1, metadata !"Debug Info Version", i32 1}
!1 = metadata !{i32 3, i32 0, null, null}
