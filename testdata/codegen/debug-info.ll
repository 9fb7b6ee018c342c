; Lines, inlined calls, types and variables, in both versions, in objects and in assembly.
; RUN: sed 's/"Dwarf Version", i32 5/"Dwarf Version", i32 4/' %s > old.ll && cp %s new.ll
; RUN: for v in old new; do ll-c -O0 $v.ll && cc $v.s -o $v-asm && ll-c -O0 -filetype=exe $v.ll -o $v-obj && ./$v-obj || exit; done
; RUN: for p in *-asm *-obj; do addr2line -fise $p $(nm $p | sed -n 's/ t inside$//p') | tr '\n' ' '; done
; CHECK: twice util.h:3 main shapes.c:12 twice util.h:3 main shapes.c:12 twice util.h:3 main shapes.c:12 twice util.h:3 main shapes.c:12
; RUN: for p in *-asm *-obj; do readelf -wi $p 2>&1 | grep -v '_pc \|ranges\|DW_OP_addr' > $p.txt; done; cmp old-asm.txt old-obj.txt && cmp new-asm.txt new-obj.txt
; RUN: readelf -wilR old-obj | tr -s ' '
; CHECK: Version: 4
; CHECK-NOT: Warning
; RUN: readelf -wi new-obj | tr -s ' '
; CHECK: Version: 5
; CHECK: DW_AT_name : main
; CHECK: (DW_TAG_formal_parameter)
; CHECK: DW_AT_name : count
; CHECK: DW_OP_fbreg
; CHECK: (DW_TAG_lexical_block)
; CHECK: DW_AT_name : corner
; CHECK: (DW_OP_fbreg: -24)
; CHECK: (DW_TAG_inlined_subroutine)
; CHECK: DW_AT_call_line : 12
; CHECK: a_parameter_with_a_name_worth_sharing
; CHECK: DW_AT_name : total
; CHECK: DW_OP_addr
; CHECK: (DW_TAG_structure_type)
; CHECK: DW_AT_byte_size : 8
; CHECK: DW_AT_name : flags
; CHECK: DW_AT_bit_size : 3
; CHECK: DW_AT_data_bit_offset: 32
; CHECK-NOT: Warning
@total = global i32 0, !dbg !20

define i32 @main(i32 %count) !dbg !10 {
  %corner = alloca {i32, i8}, align 4
    #dbg_value(i32 %count, !11, !DIExpression(), !DILocation(line: 10, scope: !10))
    #dbg_declare(ptr %corner, !13, !DIExpression(), !DILocation(line: 11, scope: !12))
  store i32 %count, ptr %corner, !dbg !DILocation(line: 11, scope: !12)
    #dbg_value(i32 %count, !16, !DIExpression(), !17)
  %double = add i32 %count, %count, !dbg !17
  call void asm sideeffect "inside: nop", ""(), !dbg !17
  store i32 %double, ptr @total, !dbg !DILocation(line: 13, scope: !10)
  ret i32 0, !dbg !DILocation(line: 14, scope: !10)
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, globals: !{!20})
!1 = !DIFile(filename: "shapes.c", directory: "/src")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!5 = !DISubroutineType(types: !{!4, !4})
!6 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "point", size: 64, elements: !{!7, !8})
!7 = !DIDerivedType(tag: DW_TAG_member, name: "x", scope: !6, baseType: !4, size: 32)
!8 = !DIDerivedType(tag: DW_TAG_member, name: "flags", scope: !6, baseType: !4, size: 3, offset: 32, flags: DIFlagBitField)
!10 = distinct !DISubprogram(name: "main", file: !1, line: 10, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!11 = !DILocalVariable(name: "count", arg: 1, scope: !10, type: !4)
!12 = distinct !DILexicalBlock(scope: !10, file: !1, line: 11)
!13 = !DILocalVariable(name: "corner", scope: !12, type: !6)
!14 = !DIFile(filename: "util.h", directory: "/include")
!15 = distinct !DISubprogram(name: "twice", file: !14, line: 2, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!16 = !DILocalVariable(name: "a_parameter_with_a_name_worth_sharing", arg: 1, scope: !15, type: !4)
!17 = !DILocation(line: 3, scope: !15, inlinedAt: !DILocation(line: 12, scope: !12))
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "total", scope: !0, file: !1, line: 1, type: !4, isLocal: false, isDefinition: true)
; ---
; Types that are each other's scope are still written, once.
; RUN: ll-c -filetype=obj %s && readelf -wi case.o | grep -c DW_TAG_structure_type
; CHECK: 2
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !DIFile(filename: "a.c", directory: "/"), emissionKind: FullDebug, retainedTypes: !{!2})
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "a", scope: !3)
!3 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "b", scope: !2)
