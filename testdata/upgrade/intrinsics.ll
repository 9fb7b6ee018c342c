; RUN: ll-as %s -o - | ll-dis
; CHECK: call void @llvm.lifetime.start.p0(ptr %slot)
; CHECK: call void @llvm.memcpy.p0.p0.i64(ptr align 4 %slot, ptr align 4 %p, i64 4, i1 false)
; CHECK: %zeros = call i32 @llvm.ctlz.i32(i32 1, i1 false)
; CHECK: %root = call double @llvm.sqrt.f64(double 2.000000e+00)
; CHECK: call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %v)
; CHECK: call <4 x i32> @llvm.masked.load.v4i32.p0(ptr align 8 %p, <4 x i1> %m, <4 x i32> %v)
; CHECK: call <4 x i32> @llvm.smax.v4i32(<4 x i32> %v, <4 x i32> %v)
; CHECK: shufflevector <4 x i32> %v, <4 x i32> %v, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
; CHECK-NOT: llvm.x86
declare void @llvm.lifetime.start(i64, i8*)
declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i32, i1)
declare i32 @llvm.ctlz.i32(i32)
declare double @llvm.sqrt.f32(double)
declare i32 @llvm.experimental.vector.reduce.add.i32.v4i32(<4 x i32>)
declare <4 x i32> @llvm.x86.sse41.pmaxsd(<4 x i32>, <4 x i32>)
declare <4 x i32> @llvm.x86.sse2.pshuf.d(<4 x i32>, i8)
define void @f(i8* %p, <4 x i32> %v, <4 x i1> %m) {
  %slot = alloca i32
  %bytes = bitcast i32* %slot to i8*
  call void @llvm.lifetime.start(i64 4, i8* %bytes)
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %slot, i8* %p, i64 4, i32 4, i1 false)
  %zeros = call i32 @llvm.ctlz.i32(i32 1)
  %root = call double @llvm.sqrt.f32(double 2.0)
  call i32 @llvm.experimental.vector.reduce.add.i32.v4i32(<4 x i32> %v)
  call <4 x i32> @llvm.masked.load.v4i32.p0(ptr %p, i32 8, <4 x i1> %m, <4 x i32> %v)
  call <4 x i32> @llvm.x86.sse41.pmaxsd(<4 x i32> %v, <4 x i32> %v)
  call <4 x i32> @llvm.x86.sse2.pshuf.d(<4 x i32> %v, i8 27)
  ret void
}
; ---
; Debug intrinsics become records, and a subprogram's old fields become flags.
; RUN: ll-as %s -o - | ll-dis
; CHECK: #dbg_value(i32 %n, !5, !DIExpression(), !6)
; CHECK: #dbg_value(ptr %p, !5, !DIExpression(DW_OP_deref), !6)
; CHECK: spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !0, retainedNodes: !4
; CHECK-NOT: declare
declare void @llvm.dbg.value(metadata, i64, metadata, metadata)
declare void @llvm.dbg.addr(metadata, metadata, metadata)
define void @f(i32 %n, i32* %p) !dbg !3 {
  call void @llvm.dbg.value(metadata i32 %n, i64 0, metadata !4, metadata !DIExpression()), !dbg !5
  call void @llvm.dbg.addr(metadata i32* %p, metadata !4, metadata !DIExpression()), !dbg !5
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", isLocal: true, isDefinition: true, unit: !0, variables: !{})
!4 = !DILocalVariable(name: "n", scope: !3)
!5 = !DILocation(line: 1, scope: !3)
; ---
declare i64 @llvm.objectsize.i64(ptr, i1, ...)
define void @f(ptr %p) {
  call i64 (ptr, i1, ...) @llvm.objectsize.i64(ptr %p, i1 0, i1 0, i1 0, i1 0) ; ERROR: cannot be upgraded
  ret void
}
; ---
declare i32 @llvm.ctlz.i32(i32)
@address = global ptr no_cfi @llvm.ctlz.i32 ; ERROR: can only be called
; ---
; Metadata loses an intrinsic that has been replaced.
; RUN: ll-as %s -o - | ll-dis
; CHECK: !0 = !{ptr poison}
declare i32 @llvm.ctlz.i32(i32)
!named = !{!0}
!0 = !{ptr @llvm.ctlz.i32}
; ---
; An old intrinsic of AMDGPU stays a declaration, and, as in LLVM, its `immarg` need not be a literal.
; RUN: ll-as %s -o - | ll-dis
; CHECK: call float @llvm.amdgcn.ds.fmin.f32(ptr addrspace(3) %cell, float 2.000000e+00, i32 %order)
declare float @llvm.amdgcn.ds.fmin.f32(ptr addrspace(3), float, i32 immarg)

define float @least(ptr addrspace(3) %cell, i32 %order) {
  %first = call float @llvm.amdgcn.ds.fmin.f32(ptr addrspace(3) %cell, float 2.0, i32 %order)
  ret float %first
}
