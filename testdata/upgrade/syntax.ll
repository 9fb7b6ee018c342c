; As written before LLVM 3.7.
; RUN: ll-as %s -o - | ll-dis
; CHECK: $c = comdat nodeduplicate
; CHECK: @alias = alias [2 x i32], ptr @table
; CHECK: define void @g(ptr sret(%pair) %out)
; CHECK: define i32 @f(ptr %out, ptr byval(%pair) %in, ptr %code) personality ptr @personality
; CHECK: getelementptr inbounds %pair, ptr %in, i32 0, i32 1
; CHECK: load i32, ptr %field, align 4, !note !0
; CHECK: call i32 (ptr, ...) @printf(ptr getelementptr ([2 x i32], ptr @table, i32 0, i32 1))
; CHECK: %target = load ptr, ptr %code
; CHECK: call i32 (i32, ...) %target(i32 1)
; CHECK: !0 = !{!"text", i32 1, !1}
%pair = type { i8, i32 }
$c = comdat noduplicates
@table = global [2 x i32] zeroinitializer, comdat $c
@alias = alias [2 x i32]* @table
declare i32 @printf(i32*, ...)
declare i32 @personality(...)
define void @g(%pair* sret %out) {
  ret void
}
define i32 @f(%pair* %out, %pair* byval %in, i32 (i32, ...)** %code) {
  %field = getelementptr inbounds %pair* %in, i32 0, i32 1
  %value = load i32* %field, !note !0
  call i32 (i32*, ...)* @printf(i32* getelementptr ([2 x i32]* @table, i32 0, i32 1))
  %target = load i32 (i32, ...)** %code
  call i32 (i32, ...)* %target(i32 1)
  invoke void @g(%pair* sret %out) to label %done unwind label %pad
pad:
  landingpad { i8*, i32 } personality i32 (...)* @personality cleanup
  br label %done
done:
  ret i32 %value
}
!0 = metadata !{metadata !"text", i32 1, metadata !1}
!1 = metadata !{}
; ---
; Since then, the same spelling is a call that returns a pointer to a function.
; RUN: ll-as %s -o - | ll-dis
; CHECK: %handler = call ptr @lookup(i32 1)
declare void (i32)* @lookup(i32)
define void @f() {
  %handler = call void (i32)* @lookup(i32 1)
  ret void
}
; ---
; Old attributes, module flags and TBAA tags.
; RUN: ll-as %s -o - | ll-dis
; CHECK: define void @f(ptr readonly captures(none) %p) #0
; CHECK: attributes #0 = { memory(argmem: read) "frame-pointer"="all" }
; CHECK: !0 = !{i32 8, !"PIC Level", i32 2}
; CHECK: !1 = !{!2, !2, i64 0}
define void @f(i8* nocapture readonly %p) argmemonly readonly "no-frame-pointer-elim"="true" {
  load i8, i8* %p, !tbaa !{!"char", !{!"root"}}
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"PIC Level", i32 2}
; ---
; As an argument, a tuple of one constant is that constant.
; RUN: ll-as %s -o - | ll-dis
; CHECK: call void @llvm.custom(metadata i32 7, metadata !0, metadata !1)
; CHECK: !0 = !{}
; CHECK: !1 = !{!"kept"}
declare void @llvm.custom(metadata, metadata, metadata)
define void @f() {
  call void @llvm.custom(metadata !0, metadata !{null}, metadata !{!"kept"})
  ret void
}
!0 = !{i32 7}
