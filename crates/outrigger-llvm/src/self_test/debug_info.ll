; One node of each kind that rustc writes and that we read.
@value = global [32 x i8] zeroinitializer, !dbg !10

define void @outer() !dbg !4 {
  ret void, !dbg !8
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "file.rs", directory: "/folder")
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "outer", linkageName: "outer_symbol", file: !2, line: 10, type: !3, spFlags: DISPFlagDefinition, unit: !1, templateParams: !14)
!5 = distinct !DISubprogram(name: "inner", file: !2, line: 20, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!6 = distinct !DILexicalBlock(scope: !5, file: !2, line: 20)
!7 = !DILocation(line: 11, column: 12, scope: !4)
!8 = !DILocation(line: 21, column: 22, scope: !6, inlinedAt: !7)

!10 = !DIGlobalVariableExpression(var: !11, expr: !DIExpression())
!11 = distinct !DIGlobalVariable(name: "value", type: !20, isLocal: false, isDefinition: true)
!12 = !DINamespace(name: "b", scope: !DINamespace(name: "a", scope: null))
!13 = !DIBasicType(name: "u8", size: 8, encoding: DW_ATE_unsigned)
!14 = !{!DITemplateTypeParameter(name: "T", type: !13)}

!20 = !DICompositeType(tag: DW_TAG_structure_type, name: "Outer", scope: !12, size: 256, align: 64, elements: !{!21, !22, !23, !24, !25}, templateParams: !14, identifier: "outer")
!21 = !DIDerivedType(tag: DW_TAG_member, name: "array", scope: !20, baseType: !30, size: 24, align: 8, offset: 64)
!22 = !DIDerivedType(tag: DW_TAG_member, name: "pointer", scope: !20, baseType: !31, size: 64, align: 64)
!23 = !DIDerivedType(tag: DW_TAG_member, name: "plain", scope: !20, baseType: !32, size: 8, align: 8, offset: 88)
!24 = !DIDerivedType(tag: DW_TAG_member, name: "union", scope: !20, baseType: !33, size: 8, align: 8, offset: 96)
!25 = !DICompositeType(tag: DW_TAG_variant_part, scope: !20, size: 8, align: 8, elements: !{!27}, discriminator: !26)
!26 = !DIDerivedType(tag: DW_TAG_member, name: "tag", scope: !20, baseType: !13, size: 8, align: 8, offset: 104)
!27 = !DIDerivedType(tag: DW_TAG_member, name: "Seven", baseType: !13, size: 8, align: 8, extraData: i8 7)

!30 = !DICompositeType(tag: DW_TAG_array_type, baseType: !13, size: 24, align: 8, elements: !{!DISubrange(count: 3, lowerBound: 0)})
!31 = !DIDerivedType(tag: DW_TAG_pointer_type, name: "fn", baseType: !3, size: 64, align: 64)
!32 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "Plain", baseType: !13, size: 8, align: 8, elements: !{!DIEnumerator(name: "A", value: -2), !DIEnumerator(name: "B", value: 5)}, identifier: "plain")
!33 = !DICompositeType(tag: DW_TAG_union_type, name: "Union", size: 8, align: 8, elements: !{}, identifier: "union")
