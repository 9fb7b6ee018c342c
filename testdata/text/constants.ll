; ROUNDTRIP

@g = global i32 -2147483648
@wide = global [2 x i200] [i200 -1, i200 803469022129495137770981046170581301261101496891396417650687]
@floats = global [7 x double] [double 1.500000e+00, double 1.000000e-01, double 0x3FEFF7CED916872B, double -0.000000e+00, double 0x7FF0000000000000, double 0x7FF4000000000001, double 4.940660e-324]
@singles = global [2 x float] [float 0x3FB99999A0000000, float 0x7FF4000000000000]
@others = global { half, bfloat, x86_fp80, fp128, ppc_fp128 } { half 0xH3C00, bfloat 0xR4000, x86_fp80 0xK3FFF8000000000000000, fp128 0xL00000000000000013FFF000000000000, ppc_fp128 0xM3FF00000000000000000000000000000 }
@text = constant [6 x i8] c"a\22\\\0A\FF\00"
@mixed = global <{ <2 x i8>, <3 x i1>, [2 x ptr], i8 }> <{ <2 x i8> splat (i8 7), <3 x i1> <i1 true, i1 poison, i1 false>, [2 x ptr] [ptr @g, ptr null], i8 undef }>
@distance = global i32 trunc (i64 sub nsw (i64 ptrtoint (ptr @g to i64), i64 ptrtoint (ptr @text to i64)) to i32)
@field = global ptr getelementptr inbounds nuw inrange(-8, 8) ([2 x i200], ptr @wide, i32 0, i32 1)
@far = global ptr addrspace(1) addrspacecast (ptr @g to ptr addrspace(1))
@special = global [4 x ptr] [ptr blockaddress(@f, %next), ptr dso_local_equivalent @f, ptr no_cfi @f, ptr ptrauth (ptr @g, i32 2, i64 9)]

define <vscale x 4 x i32> @f() {
  br label %next

next:                                             ; preds = %0
  ret <vscale x 4 x i32> splat (i32 3)
}
; ---
; A vector too long to write out is not folded.
; RUN: ll-as %s -o - | ll-dis
; CHECK: insertelement (<4000000000 x i8> undef, i8 1, i32 0)
@long = global <4000000000 x i8> insertelement (<4000000000 x i8> undef, i8 1, i32 0)
