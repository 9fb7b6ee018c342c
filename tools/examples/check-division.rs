//! A pass that edits a parsed module: it puts a test before each integer division, so that dividing by zero prints a
//! message and exits with status 3 rather than being undefined.
//!
//! ```text
//! cargo run --example check-division in.ll > out.ll
//! ```

use ir_core::build::{Builder, Operand, Result};
use ir_core::{BinaryOp, GlobalId, IntPredicate, Module, Op, Type};
use ir_load::Input;

/// The C library's function `name`, which the module may have declared already.
fn library_function(builder: &mut Builder, name: &str, result: Type, parameter: Type) -> Result<GlobalId> {
    builder.find_global(name).map_or_else(|| builder.add_function(name, result, &[parameter], false), Ok)
}

fn guard(builder: &mut Builder, division: Operand, divisor: Operand) -> Result<()> {
    builder.copy_location(division)?;
    // The first half of the block is left open, with the insertion point at its end.
    let rest = builder.split_block(division, "divide")?;
    let failure = builder.add_block(rest.function(), "by.zero")?;
    let is_zero = builder.icmp(IntPredicate::Eq, divisor, builder.zero(divisor.ty())?)?;
    builder.cond_br(is_zero, failure, rest)?;

    builder.position_at_end(failure)?;
    let message = builder.c_string(format!("division by zero in {}", builder.module().global_text(rest.function())));
    let (puts, exit) = (
        library_function(builder, "puts", Type::I32, Type::PTR)?,
        library_function(builder, "exit", Type::VOID, Type::I32)?,
    );
    builder.call(puts, &[message])?;
    builder.call(exit, &[builder.i32(3)])?;
    builder.unreachable().map(drop)
}

fn check_divisions(module: Module) -> Result<Module> {
    use BinaryOp::{SDiv, SRem, UDiv, URem};
    let mut builder = Builder::from(module);
    for block in builder.definitions().into_iter().flat_map(|function| builder.blocks(function)).collect::<Vec<_>>() {
        // From the last to the first, so that each split moves only the code up to the previous one.
        for instruction in builder.instructions(block)?.into_iter().rev() {
            let is_scalar = builder.module().types.int_bits(instruction.ty()).is_some();
            if is_scalar && matches!(builder.op(instruction)?, Op::Binary { op: SDiv | UDiv | SRem | URem, .. }) {
                let divisor = builder.operands(instruction)?[1];
                guard(&mut builder, instruction, divisor)?;
            }
        }
    }
    builder.finish()
}

fn run(input: &Input, out: &mut (dyn std::io::Write + Send)) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let module = check_divisions(input.load(&ir_load::Options::default())?)?;
    ir_verify::verify(&module)?;
    Ok(ir_text::print(&module, input.name(), out)?)
}

fn main() -> std::process::ExitCode {
    let path = std::env::args_os().nth(1).unwrap_or("-".into());
    let result = Input::open(path.as_ref()).map_err(Into::into).and_then(|input| run(&input, &mut std::io::stdout()));
    u8::from(result.inspect_err(|problem| eprintln!("{problem}")).is_err()).into()
}

#[test]
fn a_division_by_zero_is_reported() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let text = "define i32 @main(i32 %count) {
        entry:
          %extra = sub i32 %count, 1
          %share = sdiv i32 84, %extra
          %odd = urem i32 %share, 100
          br label %end
        end:
          %status = phi i32 [ %odd, %entry ]
          ret i32 %status
        }";
    let mut edited = Vec::new();
    run(&Input::from_bytes("share.ll", text.into()), &mut edited)?;
    let module = Input::from_bytes("edited.ll", edited).load(&ir_load::Options::default())?;
    let folder = tempfile::tempdir()?;
    let (object, program) = (folder.path().join("share.o"), folder.path().join("share"));
    let context = codegen::Context::new(&module, codegen::Options::default())?;
    codegen::write_object(&context, &ir_core::InMemory, &mut std::fs::File::create(&object)?)??;
    assert!(std::process::Command::new("cc").arg(object).arg("-o").arg(&program).status()?.success());
    let outcome = |arguments: &[&str]| {
        std::process::Command::new(&program).args(arguments).output().map(|own| (own.status.code(), own.stdout))
    };
    assert_eq!(outcome(&["a", "b"])?, (Some(42), Vec::new()));
    assert_eq!(outcome(&[])?, (Some(3), b"division by zero in @main\n".to_vec()));
    Ok(())
}
