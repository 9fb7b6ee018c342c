//! The intrinsics that passes know by name.

use ir_core::Intrinsic;

macro_rules! intrinsics {
    ($($name:ident $text:literal)*) => { $(pub const $name: Intrinsic = Intrinsic::named(concat!("llvm.", $text));)* };
}

intrinsics! {
    MEMCPY "memcpy" MEMMOVE "memmove" MEMSET "memset"
    LIFETIME_START "lifetime.start" LIFETIME_END "lifetime.end"
    ASSUME "assume" EXPECT "expect" EXPECT_WITH_PROBABILITY "expect.with.probability"
    IS_CONSTANT "is.constant" OBJECT_SIZE "objectsize" SCOPE_DECLARATION "experimental.noalias.scope.decl"
    ABS "abs" SMIN "smin" SMAX "smax" UMIN "umin" UMAX "umax"
    CTLZ "ctlz" CTTZ "cttz" CTPOP "ctpop" BSWAP "bswap" FSHL "fshl" FABS "fabs"
    SADD_OVERFLOW "sadd.with.overflow" UADD_OVERFLOW "uadd.with.overflow"
    SSUB_OVERFLOW "ssub.with.overflow" USUB_OVERFLOW "usub.with.overflow"
    SMUL_OVERFLOW "smul.with.overflow" UMUL_OVERFLOW "umul.with.overflow"
    VA_START "va_start" FRAME_ADDRESS "frameaddress" RETURN_ADDRESS "returnaddress"
    ADDRESS_OF_RETURN_ADDRESS "addressofreturnaddress" SP_ON_ENTRY "sponentry" DWARF_CFA "eh.dwarf.cfa"
    STACK_PROTECTOR "stackprotector" STACK_RESTORE "stackrestore" SJLJ_SETJMP "eh.sjlj.setjmp"
    EH_RETURN_32 "eh.return.i32" EH_RETURN_64 "eh.return.i64" EH_TYPE_ID "eh.typeid.for"
    LOCAL_ESCAPE "localescape" GC_ROOT "gcroot" DEOPTIMIZE "experimental.deoptimize"
    BRANCH_FUNNEL "icall.branch.funnel"
}
