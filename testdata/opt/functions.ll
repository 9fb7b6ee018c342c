; What is inlined, and what must not be.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: define i32 @f
; CHECK: call i32 @replaceable
; CHECK: call i32 @kept
; CHECK: call i32 @jumps
; CHECK: call i32 @wide
; CHECK-NOT: @small
declare i32 @setjmp(ptr) returns_twice
define internal i32 @small(i32 %x) { ret i32 %x }
define weak i32 @replaceable(i32 %x) { ret i32 %x }
define i32 @kept(i32 %x) noinline { ret i32 %x }
define i32 @jumps(i32 %x) {
  %r = call i32 @setjmp(ptr null)
  ret i32 %r
}
define i32 @wide(i32 %x) "target-features"="+avx2" { ret i32 %x }
define i32 @f(i32 %x) {
  %a = call i32 @small(i32 %x)
  %b = call i32 @replaceable(i32 %a)
  %c = call i32 @kept(i32 %b)
  %d = call i32 @jumps(i32 %c)
  %e = call i32 @wide(i32 %d)
  ret i32 %e
}
; ---
; An optnone function is left as it is, but for the callees that must be inlined.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: alloca
; CHECK: add i32 1, 2
; CHECK: call void @small()
; CHECK-NOT: @forced
define internal void @forced() alwaysinline { ret void }
define void @small() { ret void }
define void @f() noinline optnone {
  %x = alloca i32
  %sum = add i32 1, 2
  call void @forced()
  call void @small()
  ret void
}
; ---
; A callee changes its own copy of an argument that is passed by value.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: ret i32 1
define internal void @change(ptr byval(i32) %p) {
  store i32 2, ptr %p
  ret void
}
define i32 @f() {
  %x = alloca i32
  store i32 1, ptr %x
  call void @change(ptr byval(i32) %x)
  %r = load i32, ptr %x
  ret i32 %r
}
; ---
; An exception from inlined code runs the callee's cleanup and then the caller's handler.
; RUN: ll-opt -O2 -verify-each -S %s | tee out.ll && ll-c out.ll && cc out.s -l:libstdc++.so.6 -o out && ./out
; EXIT: 12
; CHECK-NOT: @cleans
; CHECK-NOT: @throws
@_ZTIi = external constant ptr
@state = global i32 0
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare i32 @__gxx_personality_v0(...)
define internal void @throws() alwaysinline {
  %e = call ptr @__cxa_allocate_exception(i64 4)
  call void @__cxa_throw(ptr %e, ptr @_ZTIi, ptr null)
  ret void
}
define internal void @cleans() personality ptr @__gxx_personality_v0 {
  invoke void @throws() to label %done unwind label %cleanup
done:
  ret void
cleanup:
  %e = landingpad { ptr, i32 } cleanup
  store i32 10, ptr @state
  resume { ptr, i32 } %e
}
define i32 @main() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @cleans() to label %next unwind label %handler
next:
  invoke void @__cxa_throw(ptr null, ptr null, ptr null) to label %done unwind label %handler
done:
  ret i32 0
handler:
  %from = phi i32 [ 2, %entry ], [ 3, %next ]
  %e = landingpad { ptr, i32 } catch ptr @_ZTIi
  %v = load i32, ptr @state
  %r = add i32 %v, %from
  ret i32 %r
}
; ---
; Attributes are inferred only from the definition that will run.
; RUN: ll-opt -passes=function-attrs -verify-each -S %s
; CHECK: ; Function Attrs: nounwind willreturn memory(argmem: read)
; CHECK: @exact(ptr readonly captures(none) %p)
; CHECK: @equivalent(ptr %p) {
define i32 @exact(ptr %p) {
  %r = load i32, ptr %p
  ret i32 %r
}
define linkonce_odr i32 @equivalent(ptr %p) {
  %r = load i32, ptr %p
  ret i32 %r
}
; ---
; A comdat stays whole; what is unused, or never read, goes.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: @partner =
; CHECK: ret i32 7
; CHECK-NOT: @unused
; CHECK-NOT: @unread
; CHECK-NOT: @unwritten
$group = comdat any
@member = linkonce_odr global i32 0, comdat($group)
@partner = linkonce_odr global i32 0, comdat($group)
@unread = internal global i32 0
@unwritten = internal global i32 7
define internal void @unused() {
  call void @unused()
  ret void
}
define i32 @f() {
  store i32 1, ptr @member
  store i32 1, ptr @unread
  %r = load i32, ptr @unwritten
  ret i32 %r
}
; ---
; A promoted variable keeps its value for the debugger, and inlined code knows its call.
; RUN: ll-opt -O2 -verify-each -S %s
; CHECK: #dbg_value(i32 %n,
; CHECK: mul i32 %n, %n, !dbg
; CHECK: inlinedAt:
; CHECK-NOT: #dbg_declare
define internal i32 @square(i32 %x) !dbg !3 {
  %slot = alloca i32
    #dbg_declare(ptr %slot, !5, !DIExpression(), !DILocation(line: 1, scope: !3))
  store i32 %x, ptr %slot
  %v = load i32, ptr %slot
  %r = mul i32 %v, %v, !dbg !DILocation(line: 2, scope: !3)
  ret i32 %r
}
define i32 @f(i32 %n) !dbg !4 {
  %r = call i32 @square(i32 %n), !dbg !DILocation(line: 5, scope: !4)
  ret i32 %r
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "square", file: !1, type: !6, unit: !0, spFlags: DISPFlagDefinition)
!4 = distinct !DISubprogram(name: "f", file: !1, type: !6, unit: !0, spFlags: DISPFlagDefinition)
!5 = !DILocalVariable(name: "x", scope: !3, type: !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed))
!6 = !DISubroutineType(types: !{})
; ---
; An invoke that goes, or is inlined, leaves its variable with a value of the right type.
; RUN: ll-opt -passes=inline,dce,simplifycfg -verify-each -S %s
; CHECK-NOT: void poison
; CHECK-NOT: invoke
declare void @stop() noreturn
declare i32 @g()
define internal i32 @one() { ret i32 1 }
define void @f(i1 %c) personality ptr @g !dbg !3 {
entry:
  br i1 %c, label %dies, label %inlines
dies:
  call void @stop()
  %r = invoke i32 @g() to label %end unwind label %pad
inlines:
  %s = invoke i32 @one() to label %end unwind label %pad
pad:
  %e = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %e
end:
    #dbg_value(i32 %s, !DILocalVariable(name: "s", scope: !3), !DIExpression(), !DILocation(line: 1, scope: !3))
    #dbg_value(i32 %r, !DILocalVariable(name: "r", scope: !3), !DIExpression(), !DILocation(line: 1, scope: !3))
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !DISubroutineType(types: !{}), unit: !0, spFlags: DISPFlagDefinition)
