//! Any bytes must give an error or a module, and a module must go through every tool.
//!
//! What is fuzzed depends on the corpus: text, bitcode, or assembly, which is marked by a first line of `#asm`.
#![no_main]

use ir_core::{InMemory, Module};
use ir_load::{Input, Options};

fn load(bytes: &[u8], options: Options) -> Result<Module, String> {
    let options = Options { warn: |_| {}, ..options };
    Input::from_bytes("input", bytes.to_vec()).load(&options).map_err(|report| report.to_string())
}

/// A module that has `assembly` both at its top level and in a function.
fn wrap(assembly: &[u8]) -> [String; 2] {
    let escape = |&byte: &u8| format!("\\{byte:02x}");
    let text: String = assembly.iter().map(escape).collect();
    let call = format!("%r = call i32 asm \"{text}\", \"=r,r,*m,i\"(i32 %x, ptr elementtype(i32) %p, i32 7)");
    [format!("module asm \"{text}\""), format!("define i32 @f(i32 %x, ptr %p) {{ {call} ret i32 %r }}")]
}

/// Both forms of what was read must be read again, though damaged bitcode can have names that text cannot.
fn write(module: &Module, was_bitcode: bool) {
    let (mut text, mut bitcode) = (Vec::new(), Vec::new());
    ir_text::print(module, b"input", &mut text).unwrap();
    ir_bitcode::write(module, &mut bitcode).unwrap();
    for (form, bytes) in [("text", text), ("bitcode", bitcode)].into_iter().skip(was_bitcode.into()) {
        if let Err(problem) = load(&bytes, Options::default()) {
            panic!("the {form} that was written is refused: {problem}");
        }
    }
}

fn compile(module: &Module, optimises: bool) {
    // Refusing is fine.
    if let Ok(context) = codegen::Context::new(module, codegen::Options { optimises, ..Default::default() }) {
        let write = if optimises { codegen::write_assembly } else { codegen::write_object };
        let _ = write(&context, &InMemory, &mut std::io::sink());
    }
}

fn run(bytes: &[u8]) {
    let Ok(mut module) = load(bytes, Options::default()) else { return };
    write(&module, str::from_utf8(bytes).is_err());
    if ir_downgrade::downgrade(&mut module, ir_downgrade::OLDEST_VERSION).is_ok() {
        ir_bitcode::write(&module, &mut std::io::sink()).unwrap();
    }
    let options = Options { choose_layout: Some(codegen::choose_layout), ..Options::default() };
    let Ok(mut module) = load(bytes, options) else { return };
    compile(&module, false);
    compile(&module, true);
    ir_opt::Pipeline::standard(ir_opt::Level::O3).run(&mut module);
    if let Err(problem) = ir_verify::verify(&module) {
        panic!("the optimiser made the module invalid: {problem}");
    }
    compile(&module, true);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ir_core::parallel::set_threads(1);
    match bytes.strip_prefix(b"#asm\n") {
        Some(assembly) => wrap(assembly).iter().for_each(|text| run(text.as_bytes())),
        None => run(bytes),
    }
});
