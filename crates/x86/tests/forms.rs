//! Every form, at every size and length, against two independent implementations: what we print is assembled by the
//! system's `cc`, and iced-x86 must decode that and what we encode to the same instruction.

use std::process::Command;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use object::{Object, ObjectSection};
use x86::parse::{Lexer, Syntax};
use x86::{Cond, Form, Inst, Mem, Reg, Rm, Segment, Size, Slot, Vex, table};

/// Operands that reach every special case of ModRM, SIB and REX.
fn rm_samples(slot: Slot) -> Vec<Rm> {
    let memory = [
        Mem::at(Reg::RAX, 0),
        Mem::at(Reg::RSP, 8),
        Mem::at(Reg::R13, 0),
        Mem::at(Reg::R12, -129),
        Mem::at(Reg::RIP, 64),
        Mem::indexed(Reg::RBP, Reg::R12, 3, 0),
        Mem::indexed(Reg::NONE, Reg::RCX, 2, 16),
        Mem { segment: Segment::Fs, ..Mem::at(Reg::NONE, 40) },
    ]
    .map(Rm::Mem);
    let gprs = [Reg::RCX, Reg::RSI, Reg::R10].map(Rm::Reg);
    let vectors = [Reg::XMM1, Reg::xmm(10)].map(Rm::Reg);
    match slot {
        Slot::Rm | Slot::Rm8 | Slot::Rm16 | Slot::Rm32 | Slot::Rm64 | Slot::Indirect => [&gprs[..], &memory].concat(),
        Slot::RmReg => gprs.to_vec(),
        Slot::M => memory.to_vec(),
        Slot::Xm | Slot::XmHalf => [&vectors[..], &memory].concat(),
        Slot::XmReg => vectors.to_vec(),
        Slot::St => vec![Rm::Reg(Reg::gpr(3))],
        Slot::Gather | Slot::GatherHalf => [4, 12].map(|n| Mem::indexed(Reg::R9, Reg::xmm(n), 2, 8).into()).to_vec(),
        _ => Vec::new(),
    }
}

fn samples(form: &'static Form, size: Size, vex: Vex) -> Vec<Inst> {
    let has = |wanted: &[Slot]| form.slots(vex).any(|slot| wanted.contains(&slot));
    let mut operands: Vec<Rm> = form.slots(vex).flat_map(rm_samples).collect();
    if operands.is_empty() {
        operands = vec![Rm::Reg(Reg::RAX); 3];
    }
    let sample = |(index, rm): (usize, Rm)| {
        let mut inst = Inst::new(form, size).rm(rm).vex(vex, Reg::gpr([5, 14][index % 2]));
        let number = [3, 7, 11][index % 3];
        if has(&[Slot::R, Slot::Rd, Slot::Opcode]) {
            inst.reg = Reg::gpr(number);
        } else if has(&[Slot::X, Slot::XHalf]) {
            inst.reg = Reg::xmm(number);
        }
        if form.is_conditional() {
            inst.cond = Cond::ALL[(index * 5 + size as usize) % 16];
        }
        inst.imm(match () {
            _ if has(&[Slot::I64]) => 0x1234_5678_9abc,
            _ if has(&[Slot::Iz]) && size != Size::B => -0x1234,
            _ if has(&[Slot::S8]) => -7,
            _ if has(&[Slot::Rel8, Slot::Rel32]) => 0,
            _ => 9,
        })
    };
    operands.into_iter().enumerate().map(sample).collect()
}

fn all_samples() -> Vec<Inst> {
    let mut insts = Vec::new();
    for form in table::all() {
        let before = insts.len();
        for size in Size::ALL.into_iter().filter(|&size| form.has_size(size)) {
            for vex in [Vex::None, Vex::X, Vex::Y].into_iter().filter(|&vex| form.has_variant(vex)) {
                insts.extend(samples(form, size, vex));
            }
        }
        assert!(insts.len() > before, "{form:?} has no variant");
    }
    insts
}

/// Decodes the instruction at the start of `code` as if it ended at address 0, giving its text and length.
fn decode(code: &[u8]) -> (String, usize) {
    let length = Decoder::new(64, code, DecoderOptions::NONE).decode().len();
    let decoded = Decoder::with_ip(64, code, (length as u64).wrapping_neg(), DecoderOptions::NONE).decode();
    assert!(!decoded.is_invalid(), "{:02x?} is no instruction", &code[..length]);
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_show_branch_size(false);
    let mut text = String::new();
    formatter.format(&decoded, &mut text);
    (text, length)
}

/// The text of `inst`; a branch goes to the label `1` that follows it.
fn text_of(inst: &Inst, syntax: Syntax) -> String {
    let branches = inst.form.slots(inst.vex).any(|slot| matches!(slot, Slot::Rel8 | Slot::Rel32));
    let inst = if branches { Inst { target: x86::Target::Immediate, ..*inst } } else { *inst };
    let mut text = Vec::new();
    let print = if syntax == Syntax::Att { x86::print } else { x86::print_intel };
    print(&inst, &mut text, &mut |text| text.extend_from_slice(b"1f"));
    String::from_utf8(text).unwrap() + "\n1:\n"
}

#[test]
fn printed_and_encoded_forms_are_the_same_instruction() {
    compare_with_assembler(Syntax::Att, "");
    compare_with_assembler(Syntax::Intel, ".intel_syntax noprefix\n");
}

fn compare_with_assembler(syntax: Syntax, heading: &str) {
    let insts = all_samples();
    let folder = tempfile::tempdir().unwrap();
    let text = insts.iter().fold(heading.to_owned(), |text, inst| text + &text_of(inst, syntax));
    std::fs::write(folder.path().join("forms.s"), text).unwrap();
    let output = Command::new("cc").args(["-c", "forms.s"]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let file = std::fs::read(folder.path().join("forms.o")).unwrap();
    let file = object::File::parse(&*file).unwrap();
    let mut assembled = file.section_by_name(".text").unwrap().data().unwrap();

    for inst in &insts {
        let mut code = Vec::new();
        x86::encode(inst, &mut code);
        let (ours, our_length) = decode(&code);
        let (theirs, their_length) = decode(assembled);
        assert_eq!((ours, our_length), (theirs, code.len()), "{}", text_of(inst, syntax));
        assembled = &assembled[their_length..];
    }
    assert!(assembled.is_empty());
}

fn assemble(text: &str, syntax: Syntax) -> Result<Vec<u8>, String> {
    let statement = Lexer::new(text).instruction(syntax, &|_| None)?;
    let mut code = statement.prefixes;
    x86::encode(&statement.inst.unwrap(), &mut code);
    Ok(code)
}

#[test]
fn every_form_is_parsed_in_both_syntaxes() {
    let mut failures = Vec::new();
    for inst in all_samples() {
        let mut code = Vec::new();
        x86::encode(&inst, &mut code);
        let expected = decode(&code).0;
        let att = text_of(&inst, Syntax::Att);
        let mut spellings = vec![(att.lines().next().unwrap().to_owned(), Syntax::Att)];
        // The decoder prints a branch's destination as a number, and spells out what some instructions only imply.
        let has_operands = inst.form.slots(inst.vex).any(|slot| !matches!(slot, Slot::Rel8 | Slot::Rel32));
        if has_operands {
            spellings.push((intel_text(&code), Syntax::Intel));
        }
        for (text, syntax) in spellings {
            let parsed = assemble(&text, syntax).map(|code| decode(&code).0);
            if parsed.as_ref() != Ok(&expected) {
                failures.push(format!("{text}: {parsed:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

fn intel_text(code: &[u8]) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_memory_size_options(iced_x86::MemorySizeOptions::Always);
    options.set_rip_relative_addresses(true);
    options.set_use_pseudo_ops(false);
    let mut text = String::new();
    formatter.format(&Decoder::new(64, code, DecoderOptions::NONE).decode(), &mut text);
    text
}

#[test]
fn mistakes_are_explained() {
    for (text, problem) in [
        ("frobnicate %eax", "not supported"),
        ("addl %rax, %ebx", "does not take these operands"),
        ("add $1, (%rax)", "not clear"),
        ("movb %ah, %sil", "high byte"),
        ("movl (%rax,%rbx,3), %eax", "scale"),
        ("addq $0x80000000, %rax", "does not take these operands"),
    ] {
        assert!(assemble(text, Syntax::Att).unwrap_err().contains(problem), "{text}");
    }
}

#[test]
fn padding_is_whole_instructions_that_do_nothing() {
    for count in 0..40 {
        let mut code = Vec::new();
        x86::encode_nops(count, &mut code);
        assert_eq!(code.len(), count);
        assert!(Decoder::new(64, &code, DecoderOptions::NONE).iter().all(|i| i.mnemonic() == iced_x86::Mnemonic::Nop));
    }
}
