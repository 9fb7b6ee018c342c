; ROUNDTRIP

%0 = type { i1, %1 }
%1 = type <{ i8, i24 }>
%"a b" = type { ptr, [0 x i8] }
%opaque = type opaque
%empty = type {}

@numbered = external global %0
@quoted = external global %"a b"
@hidden = external global %opaque
@none = global %empty zeroinitializer
@widths = external global { i1, i7, i128, i8388608, half, bfloat, float, double, x86_fp80, fp128, ppc_fp128 }
@pointers = external addrspace(3) global [2 x <4 x ptr addrspace(16777215)>]

declare <vscale x 2 x i64> @scalable(target("spirv.Image", void, i8, 1, 2), ...)
