//! Builds as many functions as the argument says, verifies them and writes their bitcode. `builder.c` does the same.

use ir_core::{BinaryOp, IntPredicate, Type, build::Builder};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut b = Builder::new("bench");
    for number in 0..std::env::args().nth(1).unwrap().parse()? {
        let function = b.add_function(&format!("f{number}"), Type::I32, &[Type::I32], false)?;
        let (entry, end) = (b.add_block(function, "entry")?, b.add_block(function, "end")?);
        b.position_at_end(entry)?;
        let (slot, mut value) = (b.alloca(Type::I32)?, b.parameters(function)[0]);
        for step in 0..20 {
            b.store(value, slot)?;
            let old = b.load(Type::I32, slot)?;
            value = b.binary(BinaryOp::Add, old, b.i32(number + step))?;
            let (is_less, next) = (b.icmp(IntPredicate::Slt, value, old)?, b.add_block(function, "next")?);
            b.cond_br(is_less, end, next)?;
            b.position_at_end(next)?;
        }
        b.ret(value)?;
        b.position_at_end(end)?;
        b.ret(b.i32(0))?;
    }
    let module = std::mem::ManuallyDrop::new(b.finish()?);
    ir_verify::verify(&module)?;
    Ok(ir_bitcode::write(&module, &mut std::fs::File::create("out")?)?)
}
