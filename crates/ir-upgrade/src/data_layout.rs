//! Data layout strings that a target has since added to.

/// A layout as its `-`-separated parts.
struct Parts(Vec<String>);

impl Parts {
    fn has(&self, prefix: &str) -> bool {
        self.0.iter().any(|part| part.starts_with(prefix))
    }

    fn position(&self, part: &str) -> Option<usize> {
        self.0.iter().position(|other| other == part)
    }

    /// Appends `part` unless one starts with `prefix`.
    fn ensure(&mut self, prefix: &str, part: &str) {
        if !self.has(prefix) {
            self.0.push(part.into());
        }
    }

    fn replace(&mut self, old: &str, new: &str) {
        if let Some(index) = self.position(old) {
            self.0[index] = new.into();
        }
    }

    /// Adds the address spaces of `__ptr32` and `__ptr64` after the byte order, mangling and pointer size.
    fn add_mixed_pointers(&mut self) {
        let at = 2 + usize::from(self.position("p:32:32") == Some(2));
        if !self.has("p270:") && self.0.len() > at && matches!(&*self.0[0], "e" | "E") && self.0[1].starts_with("m:") {
            self.0.splice(at..at, ["p270:32:32", "p271:32:32", "p272:64:64"].map(String::from));
        }
    }

    fn upgrade_amdgcn(&mut self) {
        self.ensure("ni", "ni:7:8:9");
        if let Some(last) = self.0.last_mut().filter(|last| matches!(last.as_str(), "ni:7" | "ni:7:8")) {
            *last = "ni:7:8:9".into();
        }
        self.ensure("p7", "p7:160:256:256:32");
        self.ensure("p8", "p8:128:128:128:48");
        self.replace("p8:128:128", "p8:128:128:128:48");
        self.ensure("p9", "p9:192:256:256:32");
    }

    fn upgrade_x86(&mut self, triple: &str, is_32_bit: bool) {
        self.add_mixed_pointers();
        // i128 goes after the mangling, pointer and integer parts, if those come first and together.
        let is_leading = |part: &String| part.starts_with(['m', 'p', 'i']);
        if !triple.contains("elfiamcu") && self.position("i128:128").is_none() && self.position("e") == Some(0) {
            let at = 1 + self.0[1..].iter().take_while(|part| is_leading(part)).count();
            if !self.0[at..].iter().any(is_leading) {
                self.0.insert(at, "i128:128".into());
            }
        }
        let is_windows = triple.contains("windows") || triple.contains("win32");
        let is_msvc = is_windows && !["gnu", "cygnus", "itanium", "coreclr"].iter().any(|other| triple.contains(other));
        if is_32_bit && is_msvc && self.0.last().is_some_and(|last| last != "f80:32") {
            self.replace("f80:32", "f80:128");
        }
    }
}

/// `layout` as LLVM 22 would have it for the target `triple`.
pub fn upgrade_data_layout(layout: &str, triple: &str) -> String {
    let mut parts = Parts(layout.split('-').filter(|_| !layout.is_empty()).map(String::from).collect());
    let arch = triple.split('-').next().unwrap_or_default();
    let is = |prefixes: &[&str]| prefixes.iter().any(|prefix| arch.starts_with(prefix));
    match arch {
        "spir" | "spir64" => parts.ensure("G", "G1"),
        _ if is(&["spirv32", "spirv64"]) => parts.ensure("G", "G1"),
        "loongarch64" | "riscv64" => parts.replace("n64", "n32:64"),
        "r600" | "amdgcn" => {
            parts.ensure("G", "G1");
            if arch == "amdgcn" {
                parts.upgrade_amdgcn();
            }
            if !parts.has("m:e") {
                parts.0.insert(0, "m:e".into());
            }
        }
        _ if is(&["aarch64", "arm64"]) && !layout.is_empty() => {
            parts.ensure("Fn32", "Fn32");
            parts.add_mixed_pointers();
        }
        _ if is(&["sparc", "powerpc64", "ppc64", "wasm"]) || (is(&["mips64", "mipsisa64"]) && !parts.has("m:m")) => {
            if let Some(index) = parts.position("i64:64").filter(|_| !parts.has("i128:128")) {
                parts.0.insert(index + 1, "i128:128".into());
            }
        }
        "x86_64" | "x86_64h" | "amd64" => parts.upgrade_x86(triple, false),
        "i386" | "i486" | "i586" | "i686" | "i786" | "i886" | "i986" => parts.upgrade_x86(triple, true),
        _ => {}
    }
    if is(&["powerpc", "ppc"]) && triple.contains("aix") && !layout.is_empty() && !parts.has("f64:32:64") {
        let at = parts.position("S128").unwrap_or(parts.0.len());
        parts.0.insert(at, "f64:32:64".into());
    }
    parts.0.join("-")
}
