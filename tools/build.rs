//! Links the tools so that they start sooner, since loading is much of a short run.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        // At a fixed address there is nothing to relocate.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // This saves loading `libgcc_s`. `ll-i` must share its unwinder with the programs that it runs.
        for tool in ["ll-as", "ll-dis", "ll-c", "ll-link", "ll-opt"] {
            println!("cargo::rustc-link-arg-bin={tool}=-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state");
        }
    }
}
