//! Calling conventions: a number, with a keyword for the well-known ones.

/// A calling convention, by its number in bitcode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallingConv(pub u16);

macro_rules! calling_conventions {
    ($($name:ident = $code:literal $keyword:literal,)*) => {
        impl CallingConv {
            $(#[doc = concat!("`", $keyword, "`")] pub const $name: Self = Self($code);)*

            /// The convention spelt `word`.
            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                $(if word == $keyword.as_bytes() { return Some(Self::$name); })*
                None
            }

            /// Its keyword, if it has one.
            pub const fn keyword(self) -> Option<&'static str> {
                match self.0 { $($code => Some($keyword),)* _ => None }
            }
        }
    };
}

calling_conventions! {
    C = 0 "ccc",
    FAST = 8 "fastcc",
    COLD = 9 "coldcc",
    GHC = 10 "ghccc",
    ANY_REG = 13 "anyregcc",
    PRESERVE_MOST = 14 "preserve_mostcc",
    PRESERVE_ALL = 15 "preserve_allcc",
    SWIFT = 16 "swiftcc",
    CXX_FAST_TLS = 17 "cxx_fast_tlscc",
    TAIL = 18 "tailcc",
    CFGUARD_CHECK = 19 "cfguard_checkcc",
    SWIFT_TAIL = 20 "swifttailcc",
    PRESERVE_NONE = 21 "preserve_nonecc",
    X86_STDCALL = 64 "x86_stdcallcc",
    X86_FASTCALL = 65 "x86_fastcallcc",
    ARM_APCS = 66 "arm_apcscc",
    ARM_AAPCS = 67 "arm_aapcscc",
    ARM_AAPCS_VFP = 68 "arm_aapcs_vfpcc",
    MSP430_INTR = 69 "msp430_intrcc",
    X86_THISCALL = 70 "x86_thiscallcc",
    PTX_KERNEL = 71 "ptx_kernel",
    PTX_DEVICE = 72 "ptx_device",
    SPIR_FUNC = 75 "spir_func",
    SPIR_KERNEL = 76 "spir_kernel",
    INTEL_OCL_BI = 77 "intel_ocl_bicc",
    X86_64_SYSV = 78 "x86_64_sysvcc",
    WIN64 = 79 "win64cc",
    X86_VECTORCALL = 80 "x86_vectorcallcc",
    HHVM = 81 "hhvmcc",
    HHVM_C = 82 "hhvm_ccc",
    X86_INTR = 83 "x86_intrcc",
    AVR_INTR = 84 "avr_intrcc",
    AVR_SIGNAL = 85 "avr_signalcc",
    AMDGPU_VS = 87 "amdgpu_vs",
    AMDGPU_GS = 88 "amdgpu_gs",
    AMDGPU_PS = 89 "amdgpu_ps",
    AMDGPU_CS = 90 "amdgpu_cs",
    AMDGPU_KERNEL = 91 "amdgpu_kernel",
    X86_REGCALL = 92 "x86_regcallcc",
    AMDGPU_HS = 93 "amdgpu_hs",
    AMDGPU_LS = 95 "amdgpu_ls",
    AMDGPU_ES = 96 "amdgpu_es",
    AARCH64_VECTOR_PCS = 97 "aarch64_vector_pcs",
    AARCH64_SVE_VECTOR_PCS = 98 "aarch64_sve_vector_pcs",
    AMDGPU_GFX = 100 "amdgpu_gfx",
    AARCH64_SME_PRESERVEMOST_FROM_X0 = 102 "aarch64_sme_preservemost_from_x0",
    AARCH64_SME_PRESERVEMOST_FROM_X2 = 103 "aarch64_sme_preservemost_from_x2",
    AMDGPU_CS_CHAIN = 104 "amdgpu_cs_chain",
    AMDGPU_CS_CHAIN_PRESERVE = 105 "amdgpu_cs_chain_preserve",
    M68K_RTD = 106 "m68k_rtdcc",
    GRAAL = 107 "graalcc",
    RISCV_VECTOR = 110 "riscv_vector_cc",
    AARCH64_SME_PRESERVEMOST_FROM_X1 = 111 "aarch64_sme_preservemost_from_x1",
    AMDGPU_GFX_WHOLE_WAVE = 124 "amdgpu_gfx_whole_wave",
    CHERIOT_COMPARTMENTCALL = 125 "cheriot_compartmentcallcc",
    CHERIOT_COMPARTMENTCALLEE = 126 "cheriot_compartmentcalleecc",
    CHERIOT_LIBRARYCALL = 127 "cheriot_librarycallcc",
}

impl CallingConv {
    /// The largest number.
    pub const MAX: u16 = 1023;
    const FIRST_RISCV_VLS: u16 = 112;

    /// `riscv_vls_cc(bits)`, if that is a valid vector length.
    pub fn riscv_vls(bits: u32) -> Option<Self> {
        (bits.is_power_of_two() && (32..=65536).contains(&bits))
            .then(|| Self(Self::FIRST_RISCV_VLS + bits.ilog2() as u16 - 5))
    }
}

impl std::fmt::Display for CallingConv {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.keyword(), self.0.wrapping_sub(Self::FIRST_RISCV_VLS)) {
            (Some(keyword), _) => f.write_str(keyword),
            (None, step @ 0..12) => write!(f, "riscv_vls_cc({})", 32 << step),
            (None, _) => write!(f, "cc{}", self.0),
        }
    }
}
