; ROUNDTRIP

declare i32 @personality(...)

declare i32 @callee(i32, ...)

define void @arithmetic(i32 %a, float %x, <2 x i32> %v, { i8, [2 x i16] } %s, ptr %p) {
  %1 = add nuw nsw i32 %a, 1
  %2 = udiv exact i32 %1, %a
  %3 = or disjoint i32 %2, 4
  %4 = fmul fast float %x, 2.000000e+00
  %5 = fneg nnan afn float %4
  %6 = icmp samesign ult i32 %3, 7
  %7 = fcmp ninf une float %5, %x
  %8 = select nsz i1 %6, float %x, float %5
  %9 = zext nneg i32 %a to i64
  %10 = trunc nuw i64 %9 to i8
  %"odd name" = freeze <2 x i32> %v
  %11 = extractelement <2 x i32> %"odd name", i8 %10
  %12 = insertelement <2 x i32> %v, i32 %11, i64 1
  %13 = shufflevector <2 x i32> %12, <2 x i32> poison, <3 x i32> <i32 3, i32 poison, i32 0>
  %14 = extractvalue { i8, [2 x i16] } %s, 1, 0
  %15 = insertvalue { i8, [2 x i16] } %s, i16 %14, 1, 1
  %16 = getelementptr nusw i32, ptr %p, <2 x i32> %v
  %17 = ptrtoaddr ptr %p to i64
  ret void
}

define void @memory(ptr %p, i64 %n) {
  %slot = alloca i32, i64 %n, align 16, addrspace(5)
  %1 = load atomic volatile i32, ptr %p syncscope("agent") acquire, align 4
  store volatile i32 %1, ptr addrspace(5) %slot, align 1, !nontemporal !0, !mine !0
  fence syncscope("singlethread") seq_cst
  %2 = cmpxchg weak volatile ptr %p, i32 0, i32 %1 acq_rel monotonic, align 8
  %3 = atomicrmw fmaximum ptr %p, float 1.000000e+00 monotonic, align 4
  %4 = va_arg ptr %p, double
  ret void
}

define i32 @control(i32 %n, ptr %p) personality ptr @personality {
entry:
  switch i32 %n, label %loop [
    i32 1, label %done
    i32 2, label %done
  ]

loop:                                             ; preds = %again, %entry
  %i = phi i32 [ 0, %entry ], [ %next, %again ]
  %next = invoke i32 (i32, ...) @callee(i32 noundef %i, double 1.000000e+00) [ "deopt"(i32 %i), "mine"() ]
          to label %again unwind label %pad

again:                                            ; preds = %loop
  indirectbr ptr %p, [label %loop, label %asm]

asm:                                              ; preds = %again
  callbr void asm sideeffect inteldialect "jmp $0", "!i"()
          to label %done [label %dead]

pad:                                              ; preds = %loop
  %e = landingpad { ptr, i32 }
          cleanup
          catch ptr null
          filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %e

dead:                                             ; preds = %asm
  unreachable

done:                                             ; preds = %asm, %entry, %entry
  %r = musttail call i32 @control(i32 0, ptr null)
  ret i32 %r
}

define void @funclets() personality ptr @personality {
  invoke void @funclets()
          to label %out unwind label %switch

switch:                                           ; preds = %0
  %s = catchswitch within none [label %handler] unwind label %cleanup

handler:                                          ; preds = %switch
  %c = catchpad within %s [ptr null, i32 64]
  catchret from %c to label %out

cleanup:                                          ; preds = %switch
  %u = cleanuppad within none []
  cleanupret from %u unwind to caller

out:                                              ; preds = %handler, %0
  ret void
}

!0 = !{i32 1}
