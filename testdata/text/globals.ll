; ROUNDTRIP
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm ".globl \22x\22"
module asm "x: ret"

$f = comdat any

$"other name" = comdat nodeduplicate

@0 = private unnamed_addr constant i8 1, section "s", partition "p", code_model "large", no_sanitize_address, align 4294967296
@"caf\C3\A9" = weak_odr hidden thread_local(initialexec) local_unnamed_addr externally_initialized global i8 2, comdat($"other name"), !note !0 #0
@common = common dso_local global i32 0
@imported = extern_weak dllimport global i32

@alias = internal alias i8, getelementptr (i8, ptr @0, i64 1)

@chosen = ifunc void (), ptr @f

; Function Attrs: nounwind memory(read, argmem: readwrite) uwtable(sync)
define linkonce_odr protected fastcc noundef nonnull align 8 ptr @f() unnamed_addr #1 section ".text.f" comdat align 32 gc "shadow-stack" prefix i32 1 prologue i8 2 personality ptr @g !note !0 {
  ret ptr null
}

; Function Attrs: allockind("alloc,zeroed") allocsize(3) alignstack(8) vscale_range(1,16)
declare !note !0 intel_ocl_bicc range(i8 -3, 5) i8 @g(ptr byval({ i8 }) align 2, ptr captures(address, ret: address, provenance) initializes((0, 4), (8, 12)), float nofpclass(nan ninf), i32 signext) #2

attributes #0 = { "bss-section"="b" }
attributes #1 = { nounwind memory(read, argmem: readwrite) uwtable(sync) "key"="a\22b" }
attributes #2 = { allockind("alloc,zeroed") allocsize(3) alignstack=8 vscale_range(1,16) }

!0 = distinct !{!"text", i8 1, null, !0, !1}
!1 = !{ptr @f}
