//! What `ll-c` prints, in either syntax, must assemble to the instructions that it encodes itself. The programs of
//! `testdata/codegen` are compared, or else the file that `LL_COMPARED_IR` names.
//!
//! An assembler may choose shorter encodings, so instructions are compared as iced-x86 decodes them, with each jump's
//! destination counted in instructions. Addresses that a linker fills in are left to the tests that run code.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// The instructions of a function, up to the constants that follow them. `is_relocated` is asked of an offset.
fn instructions(code: &[u8], is_relocated: impl Fn(u64) -> bool) -> Vec<String> {
    let (mut decoder, mut end, mut decoded) = (Decoder::new(64, code, DecoderOptions::NONE), code.len() as u64, vec![]);
    let is_linked = |inst: &Instruction| (inst.ip()..inst.next_ip()).any(&is_relocated);
    // Zeros pad the code, and we never write the instruction that they stand for.
    while decoder.ip() < end && !code[decoder.ip() as usize..end as usize].iter().take(2).all(|&byte| byte == 0) {
        let inst = decoder.decode();
        if inst.is_ip_rel_memory_operand() && !is_linked(&inst) {
            end =
                Some(inst.ip_rel_memory_address()).filter(|&at| at > inst.next_ip() + 8).map_or(end, |at| at.min(end));
        }
        decoded.push(inst);
    }
    decoded.retain(|inst| inst.mnemonic() != Mnemonic::Nop);
    let describe = |inst: &Instruction| {
        let operand = |index| match inst.op_kind(index) {
            OpKind::Register => format!("{:?}", inst.op_register(index)),
            OpKind::NearBranch64 if is_linked(inst) || !(1..end).contains(&inst.near_branch64()) => "elsewhere".into(),
            OpKind::NearBranch64 => format!("#{}", decoded.partition_point(|other| other.ip() < inst.near_branch64())),
            OpKind::Memory => {
                let offset = if inst.is_ip_rel_memory_operand() { 0 } else { inst.memory_displacement64() };
                let registers = [inst.memory_segment(), inst.memory_base(), inst.memory_index()];
                format!("{:?}{registers:?}*{}+{offset}", inst.memory_size(), inst.memory_index_scale())
            }
            kind => inst.try_immediate(index).map_or(format!("{kind:?}"), |value| {
                let bytes = if inst.op0_kind() == OpKind::Register {
                    inst.op0_register().size()
                } else {
                    inst.memory_size().size()
                };
                (value & u64::MAX >> (64 - 8 * bytes.clamp(1, 8))).to_string()
            }),
        };
        let mut operands: Vec<_> = (0..inst.op_count()).map(operand).collect();
        if inst.mnemonic() == Mnemonic::Xchg {
            operands.sort();
        }
        format!("{}{:?} {}", if inst.has_lock_prefix() { "lock " } else { "" }, inst.mnemonic(), operands.join(", "))
    };
    decoded.iter().map(describe).collect()
}

fn functions(path: &Path) -> BTreeMap<String, Vec<String>> {
    let bytes = std::fs::read(path).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let relocations = file
        .sections()
        .flat_map(|section| section.relocations().map(|(at, _)| (section.index(), at)).collect::<Vec<_>>());
    let relocations: std::collections::HashSet<_> = relocations.collect();
    let function = |symbol: object::Symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let code = &section.data().ok()?[symbol.address() as usize..][..symbol.size() as usize];
        let is_relocated = |offset| relocations.contains(&(section.index(), symbol.address() + offset));
        Some((symbol.name().ok()?.to_owned(), instructions(code, is_relocated)))
    };
    file.symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() != 0)
        .filter_map(function)
        .collect()
}

/// Gives the number of instructions compared.
fn compare(module: &Path, folder: &Path) -> usize {
    ["-O0", "-O2"].into_iter().map(|level| compare_at(level, module, folder)).sum()
}

fn compare_at(level: &str, module: &Path, folder: &Path) -> usize {
    let compile = |flag: &str, output: &str| {
        run(Command::new(env!("CARGO_BIN_EXE_ll-c")).arg(module).args([level, flag, "-o", output]).current_dir(folder));
    };
    compile("-filetype=obj", "own.o");
    let own = functions(&folder.join("own.o"));
    for syntax in ["-x86-asm-syntax=att", "-x86-asm-syntax=intel"] {
        compile(syntax, "printed.s");
        run(Command::new("cc").args(["-c", "printed.s"]).current_dir(folder));
        let assembled = functions(&folder.join("printed.o"));
        for (name, own) in &own {
            let difference =
                own.iter().zip(&assembled[name]).enumerate().find(|(_, (own, assembled))| own != assembled);
            assert_eq!((difference, own.len()), (None, assembled[name].len()), "in `{name}`, with {level} {syntax}");
        }
    }
    own.values().map(Vec::len).sum()
}

#[test]
fn assembly_has_the_instructions_of_the_object() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut count = 0;
    if let Some(module) = std::env::var_os("LL_COMPARED_IR") {
        count = compare(&std::path::absolute(module).unwrap(), folder);
    } else {
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/codegen").read_dir().unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            for case in text.split("; ---\n").filter(|case| case.contains("; PROGRAM")) {
                std::fs::write(folder.join("case.ll"), case).unwrap();
                count += compare(&folder.join("case.ll"), folder);
            }
        }
    }
    println!("{count} instructions are the same");
    assert!(count > 1000);
}
