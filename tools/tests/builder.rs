//! The builder: what it refuses, what its edits do, and that its C functions agree with the C compiler's.

use ir_core::build::{Builder, CSignature, CType, Label, Operand};
use ir_core::{
    AsmFlags, AttrKind, Attribute, BinaryOp, CastOp, FloatPredicate, GlobalId, InMemory, IntPredicate, Module,
    Ordering, RmwOp, Type,
};
use std::process::Command;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn start(builder: &mut Builder, function: GlobalId) -> Result<Label> {
    let entry = builder.add_block(function, "entry")?;
    builder.position_at_end(entry)?;
    Ok(entry)
}

fn text(module: &Module) -> Result<String> {
    ir_verify::verify(module)?;
    let mut bytes = Vec::new();
    ir_text::print(module, b"test", &mut bytes)?;
    Ok(String::from_utf8(bytes)?)
}

#[track_caller]
fn assert_refused<T>(result: ir_core::build::Result<T>, message: &str) {
    assert_eq!(result.err().map(|problem| problem.to_string()).as_deref(), Some(message));
}

#[test]
fn a_mistake_is_an_error_at_the_call_that_makes_it() -> Result {
    let mut b = Builder::new("test");
    let (f, g) = (
        b.add_function("f", Type::I32, &[Type::I32, Type::PTR], false)?,
        b.add_function("g", Type::VOID, &[Type::I32], false)?,
    );
    let ([n, p], foreign) = (b.parameters(f)[..].try_into()?, b.parameters(g)[0]);
    assert_refused(b.ret(n), "there is no insertion point");
    let entry = start(&mut b, f)?;
    assert_refused(
        b.binary(BinaryOp::Add, n, b.i64(1)),
        "the operands of `add` must have one type, not `i32` and `i64`",
    );
    assert_refused(b.binary(BinaryOp::FAdd, n, n), "`fadd` needs floating point, not `i32`");
    assert_refused(b.binary(BinaryOp::Add, n, foreign), "a value of @g cannot be used in @f");
    assert_refused(b.load(Type::I32, n), "an address must be a pointer, not `i32`");
    assert_refused(b.cast(CastOp::ZExt, n, Type::I8), "`zext` cannot convert `i32` to `i8`");
    assert_refused(b.call(g, &[]), "@g takes 1 argument, not 0");
    assert_refused(b.call(g, &[p]), "argument 1 of @g must be `i32`, not `ptr`");
    assert_refused(b.int(Type::I8, 256), "256 does not fit `i8`");
    assert_refused(b.br(entry), "nothing may jump to the entry block");
    assert_refused(b.ret_void(), "the result must be `i32`, not `void`");
    assert_refused(b.add_function("g", Type::VOID, &[], false), "there is a global called @g already");
    let sum = b.binary(BinaryOp::Add, n, n)?;
    b.ret(sum)?;
    assert_refused(b.ret(sum), "the block has its terminator already");
    assert_refused(b.erase(sum), "the instruction is still used");
    assert_eq!(b.instructions(entry)?.len(), 2);
    b.add_block(f, "open")?;
    assert_refused(b.finish(), "the block `open` of @f has no terminator");
    Ok(())
}

#[test]
fn each_kind_of_instruction_is_valid() -> Result {
    let mut b = Builder::new("test");
    let (pair, lanes) = (b.named_struct_type("pair", &[Type::I32, Type::DOUBLE], false)?, b.vector_type(Type::I32, 2)?);
    let variable = b.add_variable("origin", pair)?;
    b.set_initializer(variable, b.aggregate(pair, &[b.i32(1), b.float(Type::DOUBLE, 2.5)?])?)?;
    let (f, personality) = (
        b.add_function("f", Type::I32, &[Type::I32, Type::PTR], false)?,
        b.add_function("unwind", Type::I32, &[], true)?,
    );
    let ([n, p], signature) = (b.parameters(f)[..].try_into()?, b.module()[f].value_type);
    b.set_personality(f, personality)?;
    let entry = start(&mut b, f)?;
    let [body, pad, jump, end] =
        ["body", "pad", "jump", "end"].map(|name| b.add_block(f, name).expect("@f is a function"));
    let thrown = b.invoke(signature, b.address(f), &[n, p], body, pad)?;
    b.position_at_end(body)?;
    let slot = b.alloca(pair)?;
    let whole = b.insert_value(b.initializer(variable).ok_or("it has one")?, thrown, &[0])?;
    b.store(whole, slot)?;
    let field = b.field_address(pair, slot, 1)?;
    let real = b.load(Type::DOUBLE, field)?;
    let (negated, vector) = (b.neg(real)?, b.insert_element(b.zero(lanes)?, n, b.i32(1))?);
    let (is_less, swapped) = (b.fcmp(FloatPredicate::Olt, real, negated)?, b.shuffle_vector(vector, vector, &[1, 0])?);
    let (lane, old) = (b.extract_element(swapped, b.i32(0))?, b.atomic_rmw(RmwOp::Add, p, n, Ordering::SeqCst)?);
    b.cmpxchg(p, old, lane, Ordering::AcqRel, Ordering::Acquire)?;
    b.fence(Ordering::Release)?;
    let nothing = b.function_type(Type::VOID, &[], false)?;
    b.call_indirect(nothing, b.inline_asm(nothing, "nop", "", AsmFlags::SIDE_EFFECT), &[])?;
    let chosen = b.select(is_less, lane, old)?;
    b.switch(chosen, end, &[(b.i32(7), jump)])?;
    b.position_at_end(pad)?;
    let exception = b.landing_pad(true, &[])?;
    b.resume(exception)?;
    b.position_at_end(jump)?;
    b.indirect_br(b.block_address(end)?, &[end])?;
    b.position_at_end(end)?;
    let result = b.phi(Type::I32)?;
    b.add_incoming(result, chosen, body)?;
    b.add_incoming(result, n, jump)?;
    b.tail_call(signature, b.address(f), &[result, p])?;
    assert_eq!(b.block_of(slot)?, entry);
    assert!(text(&b.finish()?)?.contains("@origin = global %pair { i32 1, double 2.500000e+00 }"));
    Ok(())
}

#[test]
fn funclets_and_attributes_are_valid() -> Result {
    let mut b = Builder::new("test");
    let (f, personality) =
        (b.add_function("f", Type::PTR, &[Type::I32], false)?, b.add_function("unwind", Type::I32, &[], true)?);
    let ([n], signature) = (b.parameters(f)[..].try_into()?, b.module()[f].value_type);
    b.set_personality(f, personality)?;
    b.add_function_attribute(f, Attribute::flag(AttrKind::Cold))?;
    b.add_result_attribute(f, Attribute::flag(AttrKind::NonNull))?;
    b.add_parameter_attribute(f, 0, Attribute::flag(AttrKind::NoUndef))?;
    start(&mut b, f)?;
    let [dispatch, catch, clean, end] =
        ["dispatch", "catch", "clean", "end"].map(|name| b.add_block(f, name).expect("@f is a function"));
    let bytes = b.dynamic_alloca(Type::I8, b.i32(1))?;
    b.replace_operand(bytes, b.i32(1), n)?;
    b.invoke(signature, b.address(f), &[n], end, dispatch)?;
    b.position_at_end(dispatch)?;
    let switch = b.catch_switch(None, &[catch], Some(clean))?;
    b.position_at_end(catch)?;
    let caught = b.catch_pad(switch, &[bytes])?;
    b.catch_ret(caught, end)?;
    b.position_at_end(clean)?;
    let pad = b.cleanup_pad(None, &[])?;
    b.cleanup_ret(pad, None)?;
    b.position_at_end(end)?;
    b.ret(bytes)?;
    let printed = text(&b.finish()?)?;
    for wanted in
        ["define nonnull ptr @f(i32 noundef %0)", "{ cold }", "alloca i8, i32 %0", "[label %catch] unwind label %clean"]
    {
        assert!(printed.contains(wanted), "{wanted} is not in {printed}");
    }
    Ok(())
}

#[test]
fn a_parsed_module_can_be_edited() -> Result {
    let source = "@target = global ptr blockaddress(@f, %end)
        define i32 @f(i32 %n) {
        entry:
          %twice = mul i32 %n, 2
          %more = add i32 %twice, 1
          indirectbr ptr @target, [label %end]
        end:
          ret i32 %more
        }";
    let mut b = Builder::from(ir_load::Input::from_bytes("f.ll", source.into()).load(&Default::default())?);
    let [twice, more, _] = b.instructions(b.blocks(b.definitions()[0])[0])?[..].try_into()?;
    b.position_before(twice)?;
    let shifted = b.binary(BinaryOp::Shl, b.operands(twice)?[0], b.i32(1))?;
    b.set_name(shifted, "more")?;
    b.replace_all_uses(twice, shifted)?;
    b.erase(twice)?;
    assert_eq!(b.users(shifted), [more]);
    let tail = b.split_block(more, "tail")?;
    b.br(tail)?;
    let printed = text(&b.finish()?)?;
    for wanted in ["blockaddress(@f, %end)", "%more = shl i32 %n, 1\n  br label %tail", "%more.1 = add i32 %more, 1"] {
        assert!(printed.contains(wanted), "{wanted} is not in {printed}");
    }
    Ok(())
}

#[test]
fn a_global_is_found_by_its_latest_name() -> Result {
    let mut b = Builder::new("test");
    let (first, second) = (b.add_variable("old", Type::I8)?, b.add_variable("other", Type::I8)?);
    b.global_mut(first).name = b.module().symbols.intern("new");
    let found = |b: &Builder| ["old", "new", "other"].map(|name| b.find_global(name));
    assert_eq!(found(&b), [None, Some(first), Some(second)]);
    b.global_mut(second).dso_local = true;
    let third = b.add_variable("old", Type::I8)?;
    assert_eq!(found(&b), [Some(third), Some(first), Some(second)]);
    Ok(())
}

#[test]
fn handles_keep_their_meaning_after_work_in_another_function() -> Result {
    let build = |leaves: bool| -> Result<String> {
        let mut b = Builder::new("test");
        b.set_source_file("test.c", "");
        let (f, g) =
            (b.add_function("f", Type::I32, &[Type::I32], false)?, b.add_function("g", Type::VOID, &[], false)?);
        let elsewhere = start(&mut b, g)?;
        b.ret_void()?;
        let (n, entry) = (b.parameters(f)[0], start(&mut b, f)?);
        let (erased, end) = (b.add_block(f, "erased")?, b.add_block(f, "end")?);
        b.position_at_end(end)?;
        b.set_location(7, 1)?;
        let merged = b.phi(Type::I32)?;
        let (unused, sum) = (b.neg(n)?, b.binary(BinaryOp::Add, merged, n)?);
        b.set_name(sum, "sum")?;
        b.attach(sum, ir_core::AttachmentKind::NOUNDEF, b.module().metadata.tuple(&[]))?;
        let last = b.ret(sum)?;
        b.position_at_end(entry)?;
        b.set_location(3, 1)?;
        let (twice, slot) = (b.binary(BinaryOp::Add, n, n)?, b.alloca(Type::PTR)?);
        b.store(b.block_address(end)?, slot)?;
        b.br(end)?;
        b.add_incoming(merged, twice, entry)?;
        b.erase(unused)?;
        b.erase_block(erased)?;
        if leaves {
            b.position_at_end(elsewhere)?;
        }
        assert_eq!((b.users(twice), b.block_of(sum)?, b.blocks(f)), (vec![merged], end, vec![entry, end]));
        assert_refused(b.op(unused), "this is not an instruction, or it has been erased");
        assert_refused(b.position_at_end(erased), "the block has been erased");
        b.position_before(last)?;
        b.alloca(Type::I8)?;
        let product = b.binary(BinaryOp::Mul, sum, twice)?;
        b.replace_all_uses(sum, product)?;
        let mut printed = Vec::new();
        ir_text::print(&b.finish()?, b"", &mut printed)?;
        Ok(String::from_utf8(printed)?)
    };
    let printed = build(true)?;
    assert_eq!(printed, build(false)?);
    assert!(printed.contains("blockaddress(@f, %end)") && printed.contains("mul i32 %sum, %3"), "{printed}");
    Ok(())
}

/// C's `pass_K` changes the first field of the struct that follows `fillers` other arguments, and gives it to our
/// `ours_K`, which does the same. Our `check` compares what comes back, field by field.
#[test]
fn structs_pass_to_and_from_c() -> Result {
    let (char, short, int, long) = (("char", Type::I8), ("short", Type::I16), ("int", Type::I32), ("long", Type::I64));
    let (float, double, wide) = (("float", Type::FLOAT), ("double", Type::DOUBLE), ("long double", Type::X86_FP80));
    let shapes: [&[(&str, Type)]; 12] = [
        &[char],
        &[char, char, char],
        &[int, float],
        &[float, float],
        &[float, float, float],
        &[long, double],
        &[double, int],
        &[short, long],
        &[double, double],
        &[long, long, long],
        &[wide],
        &[int, wide],
    ];
    let (mut b, mut c) = (Builder::new("test"), String::new());
    let main = b.add_function("main", Type::I32, &[], false)?;
    let (entry, mut failures) = (start(&mut b, main)?, b.i32(0));
    let number = |b: &Builder, ty: Type, value: i32| {
        if ty.as_float().is_some() { b.float(ty, value.into()) } else { b.int(ty, value.into()) }
    };
    for (k, (fields, fillers)) in
        shapes.iter().flat_map(|&fields| [0, 5, 7].map(|fillers| (fields, fillers))).enumerate()
    {
        let members: String =
            fields.iter().enumerate().map(|(index, (name, _))| format!("{name} m{index}; ")).collect();
        let parameters: String =
            (0..fillers).map(|index| format!("unsigned char i{index}, double d{index}, ")).collect();
        let arguments: String = (0..fillers).map(|index| format!("i{index}, d{index}, ")).collect();
        c += &format!("typedef struct {{ {members}}} S{k}; S{k} ours_{k}({parameters}S{k} s);\n");
        c += &format!("S{k} pass_{k}({parameters}S{k} s) {{ s.m0 += 1; return ours_{k}({arguments}s); }}\n");

        let ty = b.struct_type(&fields.iter().map(|&(_, ty)| ty).collect::<Vec<_>>())?;
        let types = (0..fillers).flat_map(|_| [CType::unsigned(Type::I8), Type::DOUBLE.into()]).chain([ty.into()]);
        let signature = CSignature::new(ty, types);
        let (pass, ours) =
            (b.add_c_function(&format!("pass_{k}"), &signature)?, b.add_c_function(&format!("ours_{k}"), &signature)?);
        start(&mut b, ours)?;
        let (given, first_type) = (b.c_parameters(&signature)?[2 * fillers], fields[0].1);
        let (first, add) = (
            b.extract_value(given, &[0])?,
            if first_type.as_float().is_some() { BinaryOp::FAdd } else { BinaryOp::Add },
        );
        let changed = b.binary(add, first, number(&b, first_type, 10)?)?;
        let result = b.insert_value(given, changed, &[0])?;
        b.c_return(&signature, result)?;

        b.position_at_end(entry)?;
        let values = (0..)
            .zip(fields)
            .map(|(index, &(_, ty))| number(&b, ty, index + 1))
            .collect::<ir_core::build::Result<Vec<_>>>()?;
        let mut args: Vec<Operand> = [b.int(Type::I8, 200)?, b.float(Type::DOUBLE, 0.5)?].repeat(fillers);
        args.push(b.aggregate(ty, &values)?);
        let back = b.call_c(&signature, b.address(pass), &args)?;
        for (index, &(_, ty)) in (0..).zip(fields) {
            let (found, wanted) =
                (b.extract_value(back, &[index])?, number(&b, ty, if index == 0 { 12 } else { index as i32 + 1 })?);
            let differs = if ty.as_float().is_some() {
                b.fcmp(FloatPredicate::Une, found, wanted)?
            } else {
                b.icmp(IntPredicate::Ne, found, wanted)?
            };
            failures = b.select(differs, b.i32(k as i32 + 1), failures)?;
        }
    }
    b.ret(failures)?;
    let (mut module, folder) = (b.finish()?, tempfile::tempdir()?);
    std::fs::write(folder.path().join("theirs.c"), c)?;
    for level in [ir_opt::Level::O0, ir_opt::Level::O2] {
        ir_opt::Pipeline::standard(level).run(&mut module);
        ir_verify::verify(&module)?;
        let context = codegen::Context::new(&module, codegen::Options::default())?;
        codegen::write_object(&context, &InMemory, &mut std::fs::File::create(folder.path().join("ours.o"))?)??;
        assert!(Command::new("cc").args(["-w", "theirs.c", "ours.o"]).current_dir(&folder).status()?.success());
        assert_eq!(
            Command::new(folder.path().join("a.out")).status()?.code(),
            Some(0),
            "the status numbers the signature"
        );
    }
    Ok(())
}
