//! The instruction-set extensions that code may use, from `-mcpu`, `-mattr` and function attributes.

macro_rules! features {
    ($($name:ident $bit:literal $word:literal [$($implied:ident)*])*) => {
        bitflags::bitflags! {
            /// A set of x86 extensions. Those that change nothing in our code are not listed.
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct Features: u32 { $(#[doc = concat!("`", $word, "`")] const $name = 1 << $bit;)* }
        }

        /// Each feature, its name, and what it implies. A feature comes after those that it implies.
        const FEATURES: &[(Features, &str, Features)] =
            &[$((Features::$name, $word, Features::empty()$(.union(Features::$implied))*)),*];
    };
}

features! {
    SSE 0 "sse" []
    SSE2 1 "sse2" [SSE]
    SSE3 2 "sse3" [SSE2]
    SSSE3 3 "ssse3" [SSE3]
    SSE41 4 "sse4.1" [SSSE3]
    CRC32 5 "crc32" []
    POPCNT 6 "popcnt" []
    SSE42 7 "sse4.2" [SSE41]
    AVX 8 "avx" [SSE42]
    AVX2 9 "avx2" [AVX]
    FMA 10 "fma" [AVX]
    F16C 11 "f16c" [AVX]
    AVX512F 12 "avx512f" [AVX2 FMA F16C]
    LZCNT 13 "lzcnt" []
    BMI 14 "bmi" []
    BMI2 15 "bmi2" []
    CX16 16 "cx16" []
    AES 17 "aes" [SSE2]
    PCLMUL 18 "pclmul" [SSE2]
    SHA 19 "sha" [SSE2]
    SOFT_FLOAT 20 "soft-float" []
}

/// Processors, grouped by the features that they have among ours.
const PROCESSORS: &[(&str, &str)] = &[
    ("generic x86-64 k8 opteron athlon64 athlon-fx pentium4 pentium-m", "+sse2"),
    ("nocona prescott k8-sse3 opteron-sse3 athlon64-sse3", "+sse3,+cx16"),
    ("amdfam10 barcelona", "+sse3,+cx16,+popcnt,+lzcnt"),
    ("core2 atom bonnell btver1", "+ssse3,+cx16"),
    ("penryn", "+sse4.1,+cx16"),
    ("x86-64-v2 nehalem corei7", "+sse4.2,+cx16"),
    ("westmere silvermont slm", "+sse4.2,+cx16,+pclmul"),
    ("goldmont goldmont-plus tremont", "+sse4.2,+cx16,+pclmul,+aes,+sha"),
    ("sandybridge corei7-avx", "+avx,+cx16,+pclmul"),
    ("ivybridge core-avx-i", "+f16c,+cx16,+pclmul"),
    ("bdver1 bdver2 bdver3 btver2", "+avx,+cx16,+pclmul,+aes,+lzcnt"),
    ("x86-64-v3", "+avx2,+fma,+f16c,+cx16,+lzcnt,+bmi,+bmi2"),
    ("haswell core-avx2 broadwell", "+avx2,+fma,+f16c,+cx16,+lzcnt,+bmi,+bmi2,+pclmul"),
    ("skylake bdver4", "+avx2,+fma,+f16c,+cx16,+lzcnt,+bmi,+bmi2,+pclmul,+aes"),
    (
        "znver1 znver2 znver3 alderlake raptorlake meteorlake arrowlake lunarlake pantherlake gracemont sierraforest",
        "+avx2,+fma,+f16c,+cx16,+lzcnt,+bmi,+bmi2,+pclmul,+aes,+sha",
    ),
    ("x86-64-v4", "+avx512f,+cx16,+lzcnt,+bmi,+bmi2"),
    ("skylake-avx512 skx cascadelake cooperlake knl knm", "+avx512f,+cx16,+lzcnt,+bmi,+bmi2,+pclmul,+aes"),
    (
        "cannonlake icelake-client icelake-server tigerlake rocketlake sapphirerapids emeraldrapids graniterapids \
         znver4 znver5",
        "+avx512f,+cx16,+lzcnt,+bmi,+bmi2,+pclmul,+aes,+sha",
    ),
];

impl Default for Features {
    fn default() -> Self {
        Self::BASELINE
    }
}

impl Features {
    /// What every x86-64 processor has.
    pub const BASELINE: Self = Self::SSE.union(Self::SSE2);

    /// The features of the processor called `name`, if we know it.
    pub fn of_processor(name: &str) -> Option<Self> {
        if name == "native" {
            return Some(Self::of_host());
        }
        let (_, list) = PROCESSORS.iter().find(|(names, _)| names.split(' ').any(|known| known == name))?;
        Some(Self::BASELINE.with_changes(list))
    }

    /// The features of the processor that we are running on.
    pub fn of_host() -> Self {
        #[allow(unused_mut, reason = "only an x86-64 host has any to add")]
        let mut found = Self::BASELINE;
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! detect {
                ($($name:ident $word:tt)*) => { $(found.set(Self::$name, is_x86_feature_detected!($word));)* };
            }
            detect!(SSE3 "sse3" SSSE3 "ssse3" SSE41 "sse4.1" SSE42 "sse4.2" CRC32 "sse4.2" POPCNT "popcnt" AVX "avx");
            detect!(AVX2 "avx2" FMA "fma" F16C "f16c" LZCNT "lzcnt" BMI "bmi1" BMI2 "bmi2" CX16 "cmpxchg16b");
            detect!(AES "aes" PCLMUL "pclmulqdq" SHA "sha");
        }
        found
    }

    /// Applies a list such as `+avx2,-bmi`. Adding a feature adds what it needs; removing one removes what needs it.
    pub fn with_changes(mut self, list: &str) -> Self {
        for change in list.split(',') {
            let name = change.trim_start_matches(['+', '-']);
            let name = if name.starts_with("avx512") && !change.starts_with('-') { "avx512f" } else { name };
            let Some(&(mut changed, ..)) = FEATURES.iter().find(|(_, known, _)| *known == name) else { continue };
            if change.starts_with('-') {
                FEATURES.iter().for_each(|&(user, _, needs)| changed.set(user, changed.intersects(needs | user)));
                self -= changed;
            } else {
                for &(feature, _, needs) in FEATURES.iter().rev() {
                    changed |= if changed.contains(feature) { needs } else { Self::empty() };
                }
                if changed.contains(Self::SSE42) {
                    changed |= Self::CRC32 | Self::POPCNT;
                }
                self |= changed;
            }
        }
        self
    }

    /// The name of a single feature.
    pub fn name(self) -> &'static str {
        FEATURES.iter().find(|(feature, ..)| *feature == self).map_or("", |(_, name, _)| name)
    }

    /// Whether code may touch the vector registers.
    pub fn has_vector_registers(self) -> bool {
        self.contains(Self::SSE2) && !self.contains(Self::SOFT_FLOAT)
    }
}
