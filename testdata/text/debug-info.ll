; ROUNDTRIP

@count = global i32 0, !dbg !0

define void @f(i32 %n) !dbg !31 {
  %slot = alloca i32, align 4, !DIAssignID !36
    #dbg_assign(i32 poison, !35, !DIExpression(), !36, ptr %slot, !DIExpression(), !37)
    #dbg_value(!DIArgList(i32 %n, i32 %later), !35, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_LLVM_convert, 32, DW_ATE_signed, DW_OP_stack_value), !37)
  %later = add i32 %n, 1, !dbg !37
    #dbg_declare(ptr %slot, !35, !DIExpression(DW_OP_LLVM_fragment, 0, 8), !37)
    #dbg_label(!38, !37)
  ret void, !dbg !39
}

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!30}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "count", scope: !2, file: !3, line: 1, type: !6, isLocal: false, isDefinition: true)
!2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, producer: "a \22b\22", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, enums: !4, retainedTypes: !10, globals: !22, imports: !23, macros: !26, dwoId: 18446744073709551615, splitDebugInlining: false, nameTableKind: None)
!3 = !DIFile(filename: "f.c", directory: "", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f", source: "")
!4 = !{!5}
!5 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "e", baseType: !6, size: 32, flags: DIFlagEnumClass, elements: !7)
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = !{!8, !9}
!8 = !DIEnumerator(name: "low", value: -9223372036854775808)
!9 = !DIEnumerator(name: "high", value: 340282366920938463463374607431768211455, isUnsigned: true)
!10 = !{!11, !17, !21}
!11 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "list", file: !3, line: 3, size: 64, flags: DIFlagPublic | DIFlagTypePassByValue, elements: !12, templateParams: !15, identifier: "list")
!12 = !{!13}
!13 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !11, baseType: !14, size: 64)
!14 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !11, size: 64, dwarfAddressSpace: 0)
!15 = !{!16}
!16 = !DITemplateValueParameter(name: "N", type: !6, value: i32 4)
!17 = !DICompositeType(tag: DW_TAG_array_type, baseType: !6, elements: !18)
!18 = !{!19, !20}
!19 = !DISubrange(count: -1, lowerBound: 0)
!20 = !DIGenericSubrange(count: 4, lowerBound: -1, stride: !DIExpression(DW_OP_push_object_address))
!21 = !DIStringType(name: "s", size: 8)
!22 = !{!0}
!23 = !{!24}
!24 = !DIImportedEntity(tag: DW_TAG_imported_module, scope: !2, entity: !25)
!25 = !DINamespace(name: "n", scope: null, exportSymbols: true)
!26 = !{!27}
!27 = !DIMacroFile(line: 1, file: !3, nodes: !28)
!28 = !{!29}
!29 = !DIMacro(type: DW_MACINFO_define, name: "A", value: "1")
!30 = !{i32 2, !"Debug Info Version", i32 3}
!31 = distinct !DISubprogram(name: "f", scope: !3, file: !3, line: 7, type: !32, scopeLine: 8, thisAdjustment: -4, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2, retainedNodes: !34, keyInstructions: true)
!32 = !DISubroutineType(cc: DW_CC_normal, types: !33)
!33 = !{null, !6}
!34 = !{!35}
!35 = !DILocalVariable(name: "n", arg: 1, scope: !31, file: !3, line: 7, type: !6)
!36 = distinct !DIAssignID()
!37 = !DILocation(line: 8, column: 65535, scope: !31)
!38 = !DILabel(scope: !31, name: "out", file: !3, line: 9)
!39 = !DILocation(line: 0, scope: !40, isImplicitCode: true, atomGroup: 2, atomRank: 1)
!40 = !DILexicalBlockFile(scope: !41, file: !3, discriminator: 0)
!41 = distinct !DILexicalBlock(scope: !31, file: !3, line: 9)
