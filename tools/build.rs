//! Links the unwinder into the tools, as loading `libgcc_s` takes a twentieth of a short run. `ll-i` must share the
//! one that the programs that it runs use.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        for tool in ["ll-as", "ll-dis", "ll-c", "ll-link", "ll-opt"] {
            println!("cargo::rustc-link-arg-bin={tool}=-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state");
        }
    }
}
