; A loop with a call that is inlined from another file, and a product that has lost its line.
define void @scale(ptr %items, float %factor, i64 %count) !dbg !4 {
start:
  %square = fmul float %factor, %factor
  br label %next
next:
  %index = phi i64 [0, %start], [%after, %next]
  %place = getelementptr float, ptr %items, i64 %index, !dbg !6
  %old = load float, ptr %place, !dbg !6
  %new = fdiv float %old, %square, !dbg !8
  store float %new, ptr %place, !dbg !6
  %after = add i64 %index, 1, !dbg !6
  %more = icmp ult i64 %after, %count, !dbg !6
  br i1 %more, label %next, label %end, !dbg !6
end:
  ret void, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!1}
!0 = distinct !DICompileUnit(language: DW_LANG_Rust, file: !2, emissionKind: LineTablesOnly)
!1 = !{i32 2, !"Debug Info Version", i32 3}
!2 = !DIFile(filename: "/own/\C3\A9 \22.rs", directory: "")
!3 = !DIFile(filename: "/library/f32.rs", directory: "")
!4 = distinct !DISubprogram(name: "scale", file: !2, line: 1, type: !9, spFlags: DISPFlagDefinition, unit: !0)
!5 = distinct !DISubprogram(name: "div", file: !3, line: 40, type: !9, spFlags: DISPFlagDefinition, unit: !0)
!6 = !DILocation(line: 2, column: 5, scope: !4)
!7 = !DILocation(line: 3, column: 7, scope: !4)
!8 = !DILocation(line: 41, column: 9, scope: !5, inlinedAt: !7)
!9 = !DISubroutineType(types: !{})
