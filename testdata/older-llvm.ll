; Hints that are too new go, and those that have an older form take it.
; RUN: ll-dis --llvm-version=15 %s -o -
; CHECK: @next = global ptr getelementptr inbounds (i8, ptr @next, i64 8)
; CHECK: define i64 @hints(ptr nocapture %p, ptr %q, i32 %x) #0
; CHECK: %wide = zext i32 %x to i64
; CHECK: %or = or i64 %wide, 1
; CHECK: %narrow = trunc i64 %or to i8
; CHECK: %less = icmp ult i8 %narrow, 3
; CHECK: %field = getelementptr i8, ptr %p, i64 4
; CHECK: %address = ptrtoint ptr %field to i64
; CHECK: store <2 x i32> <i32 7, i32 7>, ptr %p
; CHECK: %maybe = load i8, ptr %p, align 1
; CHECK: %surely = load i8, ptr %p, align 1, !range
; CHECK: attributes #0 = { readonly argmemonly }
; CHECK-NOT: %maybe = load i8, ptr %p, align 1, !range
; RUN: ll-dis --llvm-version=18 %s -o -
; CHECK: zext nneg
; CHECK: or disjoint
; CHECK: trunc i64
; CHECK: memory(argmem: read)
; RUN: ll-dis --llvm-version=21 %s -o -
; CHECK: ptr captures(none) %p, ptr captures(address) %q, i32 range(i32 0, 9) %x
; CHECK: icmp samesign
; CHECK: splat (i32 7)
; RUN: for n in 15 16 17 18 19 20 21 22; do ll-as --llvm-version=$n %s -o - | ll-dis | grep -c "^define"; done | uniq -c
; CHECK: 8 1
; RUN: ll-link -S --llvm-version=17 %s && ll-opt -S --llvm-version=17 %s
; CHECK: zext i32
; CHECK: zext i32
; RUN: ll-as --llvm-version=14 %s
; EXIT: 1
; CHECK: 15..=22

@next = global ptr getelementptr inbounds nuw (i8, ptr @next, i64 8)

define i64 @hints(ptr captures(none) %p, ptr captures(address) %q, i32 range(i32 0, 9) %x) memory(argmem: read) {
  %wide = zext nneg i32 %x to i64
  %or = or disjoint i64 %wide, 1
  %narrow = trunc nuw i64 %or to i8
  %less = icmp samesign ult i8 %narrow, 3
  %field = getelementptr nuw i8, ptr %p, i64 4
  %address = ptrtoaddr ptr %field to i64
  store <2 x i32> splat (i32 7), ptr %p
  %maybe = load i8, ptr %p, !range !0
  %surely = load i8, ptr %p, !range !0, !noundef !{}
  ret i64 %address
}
!0 = !{i8 0, i8 2}
; ---
; Intrinsics take their older forms, and the program still does the same.
; RUN: ll-dis --llvm-version=15 %s -o old.ll && cat old.ll && ll-i old.ll
; CHECK: call void @llvm.lifetime.start.p0(i64 -1, ptr %slot)
; CHECK: store i32 5, ptr @local
; CHECK: @llvm.masked.load.v2i32.p0(ptr @pair, i32 4, <2 x i1>
; CHECK: call double @atan(double
; CHECK: call ptr @llvm.stacksave()
; CHECK: -1 5 9 0.785
; CHECK-NOT: scmp

@local = thread_local global i32 0
@pair = global [2 x i32] [i32 8, i32 9]
@format = constant [15 x i8] c"%d %d %d %.3f\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main(i32 %one) {
  %slot = alloca i32
  call void @llvm.lifetime.start(ptr %slot)
  %own = call ptr @llvm.threadlocal.address(ptr @local)
  store i32 5, ptr %own
  %five = load i32, ptr %own
  %order = call i32 @llvm.scmp(i32 -3, i32 %one)
  %lanes = call <2 x i32> @llvm.masked.load(ptr align 4 @pair, <2 x i1> <i1 0, i1 1>, <2 x i32> zeroinitializer)
  %nine = extractelement <2 x i32> %lanes, i32 1
  %angle = call double @llvm.atan(double 1.0)
  %top = call ptr @llvm.stacksave()
  call i32 (ptr, ...) @printf(ptr @format, i32 %order, i32 %five, i32 %nine, double %angle)
  ret i32 0
}
; ---
; Before LLVM 18 an i128 was aligned to 8 bytes, so what would move is spelt out in bytes.
; RUN: ll-dis --llvm-version=17 %s -o -
; CHECK: -i64:64-f80:128-
; CHECK: @both = global <{ i8, [15 x i8], i128 }> <{ i8 1, [15 x i8] zeroinitializer, i128 2 }>, align 16
; CHECK: @second = global ptr getelementptr (i8, ptr @both, i64 16)
; CHECK: ptr byval([32 x i8]) align 16 %copy
; CHECK: alloca [32 x i8], align 16
; CHECK: getelementptr inbounds [32 x i8], ptr %slot, i64 %i
; CHECK: i64 16
; RUN: ll-dis --llvm-version=18 %s -o -
; CHECK: @both = global %wide { i8 1, i128 2 }
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%wide = type { i8, i128 }
@both = global %wide { i8 1, i128 2 }
@second = global ptr getelementptr (%wide, ptr @both, i64 0, i32 1)

define i128 @field(ptr byval(%wide) %copy, i64 %i) {
  %slot = alloca %wide
  %field = getelementptr inbounds %wide, ptr %slot, i64 %i, i32 1
  %value = load i128, ptr %field
  ret i128 %value
}
; ---
; Debug records become calls, and new fields go.
; RUN: ll-dis --llvm-version=16 %s -o -
; CHECK: call void @llvm.dbg.value(metadata i32 %x, metadata !7, metadata !DIExpression()), !dbg
; CHECK: call void @llvm.dbg.value(metadata ptr poison, metadata !7, metadata !DIExpression()), !dbg
; CHECK: declare void @llvm.dbg.value(metadata, metadata, metadata)
; CHECK: DICompileUnit(language: DW_LANG_Rust,
; CHECK-NOT: atomGroup
; CHECK-NOT: keyInstructions
; RUN: ll-as --llvm-version=16 %s -o - | ll-dis
; CHECK: #dbg_value(i32 %x
; CHECK: DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
; CHECK-NOT: warning
; RUN: ll-dis --llvm-version=21 %s -o -
; CHECK: #dbg_value(i32 %x
; CHECK: atomGroup: 1

define void @described(i32 %x) !dbg !3 {
    #dbg_value(i32 %x, !4, !DIExpression(), !6)
    #dbg_value(i32 %x, !4, !DIExpression(DW_OP_neg, DW_OP_stack_value), !6)
  ret void, !dbg !7
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(sourceLanguageName: DW_LNAME_Rust, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.rs", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "described", file: !1, type: !DISubroutineType(types: !{null}), unit: !0, spFlags: DISPFlagDefinition, retainedNodes: !{!4}, keyInstructions: true)
!4 = !DILocalVariable(name: "x", scope: !3, type: !5)
!5 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!6 = !DILocation(line: 1, scope: !3)
!7 = !DILocation(line: 2, scope: !3, atomGroup: 1, atomRank: 1)
; ---
; What has no older form is refused, by name and place.
; RUN: ll-as --llvm-version=19 %s; echo "status $?"; ls
; CHECK: status 1
; CHECK: case.ll:147:3: error: `@llvm.minimumnum.f32` cannot be written for LLVM 19
; CHECK: it needs LLVM 20 or later
; CHECK-NOT: case.bc
; RUN: ll-as --llvm-version=18 %s
; EXIT: 1
; CHECK: error: the calling convention `preserve_nonecc` cannot be written for LLVM 18
define preserve_nonecc float @least(float %x) {
  %least = call float @llvm.minimumnum(float %x, float 1.0)
  ret float %least
}
; ---
; A large blank array is not written out to be laid out anew.
; RUN: ll-dis --llvm-version=16 %s -o -
; CHECK: @zeros = global [128000000000 x i8] zeroinitializer
; CHECK: @blank = global [128000000000 x i8] zeroinitializer
target datalayout = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"
@zeros = global [4000000000 x { i8, i128 }] zeroinitializer
@blank = global [4000000000 x { i8, i128 }] undef
