; Equal structs merge, different ones are kept apart, and an opaque one gets its fields.
; RUN: sed -n 's/^;2 //p' %s > second.ll && ll-link -S %s second.ll | ll-as | ll-dis
; CHECK: @a = global %same
; CHECK: @b = global %different zero
; CHECK: @c = external global %hidden
; CHECK: @d = global %same
; CHECK: @e = global %different.1
; CHECK: @f = global %hidden
; CHECK-NOT: opaque
%same = type { i32 }
%different = type { i8 }
%hidden = type opaque
@a = global %same zeroinitializer
@b = global %different zeroinitializer
@c = external global %hidden
@user = global ptr @c
;2 %same.7 = type { i32 }
;2 %different = type { i16 }
;2 %hidden = type { i64 }
;2 @d = global %same.7 zeroinitializer
;2 @e = global %different zeroinitializer
;2 @f = global %hidden zeroinitializer
; ---
; Each behaviour of a module flag.
; RUN: sed -n 's/^;2 //p' %s > second.ll && ll-link -S %s second.ll
; CHECK: !{i32 2, !"warning", i32 1}
; CHECK: !{i32 4, !"override", i32 2}
; CHECK: !{i32 7, !"max", i32 2}
; CHECK: !{i32 8, !"min", i32 0}
; CHECK: !{!"a", !"b"}
; CHECK: ll-link: warning: the module flag "warning" has different values in case.ll and in second.ll
; RUN: echo '!llvm.module.flags = !{!0} !0 = !{i32 1, !"error", i32 2}' > third.ll && ll-link -S %s third.ll
; EXIT: 1
; CHECK: error: the module flag "error" has different values in case.ll and in third.ll
; RUN: echo '!llvm.module.flags = !{!0, !1} !0 = !{i32 3, !"r", !{!"max", i32 0}} !1 = !{i32 7, !"max", i32 0}' > third.ll && ll-link -S %s third.ll
; EXIT: 1
; CHECK: does not have the value that third.ll requires
!llvm.module.flags = !{!0, !1, !2, !3, !4, !5}
!0 = !{i32 1, !"error", i32 1}
!1 = !{i32 2, !"warning", i32 1}
!2 = !{i32 1, !"override", i32 1}
!3 = !{i32 7, !"max", i32 1}
!4 = !{i32 8, !"min", i32 1}
!5 = !{i32 6, !"unique", !{!"a"}}
;2 !llvm.module.flags = !{!1, !2, !3, !5}
;2 !1 = !{i32 2, !"warning", i32 2}
;2 !2 = !{i32 4, !"override", i32 2}
;2 !3 = !{i32 7, !"max", i32 2}
;2 !5 = !{i32 6, !"unique", !{!"a", !"b"}}
; ---
; Debug info, attributes, bundles and scopes come along; equal nodes merge and distinct ones do not.
; RUN: sed 's/@f/@g/; s/x86_64/aarch64/' %s > second.ll && ll-link -S %s second.ll | ll-as | ll-dis
; CHECK: define void @g(ptr byval(i64) %p) #0 !dbg
; CHECK: #dbg_value(ptr %p,
; CHECK: syncscope("group") seq_cst, align 4, !own
; CHECK: [ "tag"(i32 1) ], !dbg
; CHECK: !llvm.dbg.cu = !{!0, !2}
; CHECK: warning: second.ll has the triple `aarch64-linux`, but `x86_64-linux` from case.ll is used
target triple = "x86_64-linux"
define void @f(ptr byval(i64) %p) "key"="value" !dbg !3 {
    #dbg_value(ptr %p, !DILocalVariable(name: "p", scope: !3), !DIExpression(), !4)
  store atomic i32 0, ptr %p syncscope("group") seq_cst, align 4, !own !{}
  call void %p() [ "tag"(i32 1) ], !dbg !4
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), unit: !0, spFlags: DISPFlagDefinition)
!4 = !DILocation(line: 1, scope: !3)
