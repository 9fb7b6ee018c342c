//! The `llvm.x86` intrinsics. Most are one instruction, whose mnemonic is the intrinsic's name without its dots; a
//! 256-bit one is that instruction on each half.

use ir_core::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Type};
use x86::{Cond, Form, Inst, Reg, Size, Slot, Vex, table};

use super::{Lower, Operand};
use crate::Features;
use crate::lir::{Address, Callee, CheckedOp, Ty, Val};

/// The first word of a name, and the feature that it needs.
const FAMILIES: [(&str, Features); 13] = [
    ("sse", Features::SSE),
    ("sse2", Features::SSE2),
    ("sse3", Features::SSE3),
    ("ssse3", Features::SSSE3),
    ("sse41", Features::SSE41),
    ("sse42", Features::SSE42),
    ("avx", Features::AVX),
    ("avx2", Features::AVX2),
    ("fma", Features::FMA),
    ("aesni", Features::AES),
    ("bmi", Features::BMI2),
    ("pclmulqdq", Features::PCLMUL),
    ("vcvtps2ph", Features::F16C),
];

/// The form called `mnemonic` whose operands are all registers or immediates, with an immediate if `has_immediate`.
fn register_form(mnemonic: &str, has_immediate: bool) -> Option<&'static Form> {
    table::all().find(|form| {
        let mut slots = form.slots(Vex::X);
        form.name() == mnemonic
            && slots.clone().any(|slot| slot == Slot::I8) == has_immediate
            && slots.all(|slot| slot != Slot::M)
    })
}

impl Lower<'_> {
    pub(super) fn x86_intrinsic(&self, name: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let (family, rest) = name.split_once('.').unwrap_or((name, ""));
        let known = FAMILIES.iter().find(|(known, _)| *known == family);
        let needed = match known {
            _ if rest.starts_with("crc32") => Features::CRC32,
            _ if rest.starts_with("bextr") => Features::BMI,
            _ if family.starts_with("sha") => Features::SHA,
            _ => known.map_or(Features::empty(), |&(_, feature)| feature),
        };
        if !self.features.contains(needed) && !matches!(rest, "pause" | "mfence" | "lfence" | "sfence") {
            let feature = needed.name();
            let message = format!("`llvm.x86.{name}` needs the feature `{feature}`, which this function does not have");
            self.fail(
                ir_core::Diagnostic::new(message)
                    .with_help(format!("add `+{feature}` to its \"target-features\", or pass -mattr=+{feature}")),
            );
            return Some(self.zero(ty));
        }
        let stem = if known.is_some() && !rest.starts_with(|first: char| first.is_ascii_digit()) && !rest.is_empty() {
            rest
        } else {
            name
        };
        let mnemonic = stem.trim_end_matches(".128").trim_end_matches(".256").replace('.', "");
        let is_mmx = |ty| self.vector_of(ty).is_some_and(|vector| vector.len == 1);
        if is_mmx(ty) || args.iter().any(|arg| is_mmx(arg.ty)) {
            return None;
        }
        self.scalar_x86(&mnemonic, ty, args).or_else(|| self.irregular_x86(&mnemonic, ty, args)).or_else(|| {
            known.is_some().then_some(()).or(family.starts_with("sha").then_some(()))?;
            self.regular_x86(&mnemonic, ty, args)
        })
    }

    fn scalar_x86(&self, mnemonic: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let (stem, size) =
            (mnemonic.trim_end_matches(|last: char| last.is_ascii_digit()), Ty::holding(self.width(ty)).size());
        let plain = |name: &str| table::all().find(|form| form.name() == name);
        let pure =
            |form, size| Operand::one(ty, self.machine(Ty::I64, form, size, [Val::NONE, args[0].val, args[1].val], 0));
        Some(match stem {
            "pause" | "mfence" | "lfence" | "sfence" | "serialize" | "wbinvd" => {
                self.execute(plain(mnemonic)?);
                Operand::VOID
            }
            // No value is ever left in the upper half of a register.
            "vzeroupper" => Operand::VOID,
            "vzeroall" => {
                self.in_registers(Callee::Machine(Inst::new(table::VZEROALL, Size::D).vex(Vex::Y, Reg::RAX)), &[], &[]);
                Operand::VOID
            }
            "clflush" | "clflushopt" | "clwb" | "ldmxcsr" | "stmxcsr" | "fxsave" | "fxrstor" => {
                self.execute_on(plain(mnemonic)?, args[0].val);
                Operand::VOID
            }
            "flagsreadu" => Operand::one(ty, self.fixed_assembly("pushfq; popq %rax", Val::ZERO)),
            "flagswriteu" => {
                self.fixed_assembly("pushq %rdi; popfq", args[0].val);
                Operand::VOID
            }
            "rdfsbase" | "rdgsbase" => {
                let inst = Inst::new(plain(stem)?, size);
                Operand::one(ty, self.in_registers(Callee::Machine(inst), &[], &[(Reg::RAX, Ty::I64)])[0])
            }
            "wrfsbase" | "wrgsbase" => {
                let inst = Inst::new(plain(stem)?, Ty::holding(self.width(args[0].ty)).size());
                self.in_registers(Callee::Machine(inst), &[(Reg::RAX, args[0].val)], &[]);
                Operand::VOID
            }
            "xsave" | "xrstor" => {
                let inst = Inst::new(plain(mnemonic)?, Size::D).rm(x86::Mem::at(Reg::RDI, 0));
                let inputs = [(Reg::RDI, args[0].val), (Reg::RDX, args[1].val), (Reg::RAX, args[2].val)];
                self.in_registers(Callee::Machine(inst), &inputs, &[]);
                Operand::VOID
            }
            "rdtsc" => self.read_counter(table::RDTSC, Val::ZERO).0,
            "xgetbv" | "rdpmc" => self.read_counter(plain(mnemonic)?, args[0].val).0,
            "rdtscp" => self.aggregate(ty, &<[Operand; 2]>::from(self.read_counter(table::RDTSCP, Val::ZERO))),
            "rdrand" | "rdseed" => {
                let value = self.module.types.element(ty, 0)?;
                let inst = Inst::new(plain(stem)?, Ty::holding(self.width(value)).size());
                let random = self.in_registers(Callee::Machine(inst), &[], &[(Reg::RAX, Ty::I64)])[0];
                self.aggregate(ty, &[Operand::one(value, random), self.flag(Cond::B)])
            }
            "bextr" | "bzhi" | "pdep" | "pext" => pure(plain(stem)?, size),
            "crc" => pure(table::CRC32, Ty::holding(self.width(args[1].ty)).size()),
            "addcarry" | "subborrow" => {
                let op = if stem == "addcarry" { CheckedOp::UAdd } else { CheckedOp::USub };
                let carry = self.with_width(self.icmp_imm(IntPredicate::Ne, args[0], 0), self.width(args[1].ty), false);
                let (partial, first) = self.with_overflow(op, args[1], args[2]);
                let (result, second) = self.with_overflow(op, partial, carry);
                self.aggregate(ty, &[self.with_width(self.or(first, second), 8, false), result])
            }
            _ => return None,
        })
    }

    /// A flag that the last fixed-register instruction left, as an `i32`. Only moves can have come between.
    fn flag(&self, cond: Cond) -> Operand {
        let byte =
            self.in_registers(Callee::Machine(Inst::new(table::SET, Size::D).cond(cond)), &[], &[(Reg::RAX, Ty::I8)])
                [0];
        self.with_width(Operand::one(Type::I8, byte), 32, false)
    }

    fn irregular_x86(&self, mnemonic: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let as_ints = |index: usize| self.bits_of(args[index]);
        let first_lane = |index: usize| Some(self.lane(args[index], self.vector_of(args[index].ty)?, 0));
        let begins = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| mnemonic.strip_prefix(prefix));
        Some(match mnemonic {
            "pmovmskb" | "movmskps" | "movmskpd" => {
                let vector = self.vector_of(args[0].ty)?;
                self.with_width(self.sign_mask(args[0], vector).as_type(self.int_type(vector.len)), 32, false)
            }
            "pblendvb" | "blendvps" | "blendvpd" => self.select(self.is_negative(as_ints(2)), args[1], args[0]),
            "ldudq" => self.load(ty, Address::at(args[0].val, 0), false),
            "maskmovdqu" => self.masked("", args[2], self.is_negative(args[1]), args[0], false),
            "permd" | "permps" => self.map_lanes(ty, &args[1..], |at| {
                self.extract_element(args[0], self.binary_imm(BinaryOp::And, at[0], 7))
            }),
            "cvtpd2ps" | "cvtpd2dq" | "cvttpd2dq" | "vcvtps2ph" if args[0].len == 2 => {
                let halves = self.vals(args[0]).into_iter().map(|half| {
                    let half = [Operand::one(ty, half)].into_iter().chain(args.get(1).copied()).collect::<Vec<_>>();
                    self.regular_x86(mnemonic, ty, &half).map(|narrow| narrow.val)
                });
                let halves = halves.collect::<Option<Vec<_>>>()?;
                Operand::one(ty, self.simd(table::PUNPCKLQDQ, halves[0], halves[1], 0))
            }
            "vcvtps2ph" => return self.regular_x86(mnemonic, ty, args),
            "sha256rnds2" => {
                let inst = Inst::new(table::SHA256RNDS2, Size::D).reg(Reg::XMM1).rm(Reg::xmm(2));
                let inputs = [(Reg::XMM1, args[0].val), (Reg::xmm(2), args[1].val), (Reg::XMM0, args[2].val)];
                Operand::one(ty, self.in_registers(Callee::Machine(inst), &inputs, &[(Reg::XMM1, Ty::V128)])[0])
            }
            _ if begins(&["maskload"]).is_some() => {
                self.masked("", args[0], self.is_negative(args[1]), self.zero(ty), true)
            }
            _ if begins(&["maskstore"]).is_some() => {
                self.masked("", args[0], self.is_negative(args[1]), args[2], false)
            }
            _ if begins(&["gather"]).is_some() => self.gather(ty, args)?,
            _ if let Some(relation) = begins(&["comi", "ucomi"]) => {
                let predicate = match &relation[..relation.len() - 2] {
                    "neq" => FloatPredicate::Une,
                    relation => FloatPredicate::from_keyword(format!("o{relation}").as_bytes())?,
                };
                self.with_width(self.fcmp(predicate, first_lane(0)?, first_lane(1)?), 32, false)
            }
            _ if let Some(flags) = begins(&["ptest", "vtest"]) => {
                let is_none = |bits: Operand| {
                    let bits = if mnemonic.starts_with('v') { self.is_negative(bits) } else { bits };
                    self.icmp_imm(IntPredicate::Eq, self.bitcast(bits, self.int_type(self.width(bits.ty))), 0)
                };
                let (zero, carry) =
                    (is_none(self.and(as_ints(0), as_ints(1))), is_none(self.and(self.not(as_ints(0)), as_ints(1))));
                let result = match flags.as_bytes()[0] {
                    b'z' => zero,
                    b'c' => carry,
                    _ => self.not(self.or(zero, carry)),
                };
                self.with_width(result, 32, false)
            }
            _ if begins(&["pcmpestr", "pcmpistr"]).is_some() => self.compare_strings(mnemonic, ty, args)?,
            _ => return None,
        })
    }

    fn gather(&self, ty: Type, args: &[Operand]) -> Option<Operand> {
        let (element, scale) = (self.module.types.scalar(ty), self.known(args[4].val)? as u64);
        let (mut lanes, indices) = (self.lanes(args[0]), self.lanes(args[2]));
        let harmless = Operand::one(Type::PTR, self.slot(8, 8));
        for (at, (lane, is_on)) in lanes.iter_mut().zip(self.lanes(self.is_negative(self.bits_of(args[3])))).enumerate()
        {
            *lane = indices.get(at).map_or(self.zero(element), |&index| {
                let pointer = self.lea(self.index(
                    Address::at(args[1].val, 0),
                    self.cast(CastOp::SExt, index, Type::I64).val,
                    scale,
                ));
                let pointer = self.select(is_on, Operand::one(Type::PTR, pointer), harmless);
                self.select(is_on, self.load(element, Address::at(pointer.val, 0), false), *lane)
            });
        }
        Some(self.build_vector(ty, &lanes))
    }

    fn compare_strings(&self, mnemonic: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let (name, flag) = mnemonic.trim_end_matches("128").split_at("pcmpestri".len());
        let inst = Inst::new(register_form(name, true)?, Size::D)
            .reg(Reg::XMM1)
            .rm(Reg::xmm(2))
            .imm(self.known(args.last()?.val)? & 0xff);
        let registers: &[Reg] =
            if args.len() == 3 { &[Reg::XMM1, Reg::xmm(2)] } else { &[Reg::XMM1, Reg::RAX, Reg::xmm(2), Reg::RDX] };
        let inputs: Vec<_> = registers.iter().zip(args).map(|(&reg, arg)| (reg, arg.val)).collect();
        let output = if ty == Type::I32 { (Reg::RCX, Ty::I32) } else { (Reg::XMM0, Ty::V128) };
        let result = self.in_registers(Callee::Machine(inst), &inputs, &[output])[0];
        Some(if flag.is_empty() { Operand::one(ty, result) } else { self.flag(Cond::from_name(flag)?) })
    }

    fn regular_x86(&self, mnemonic: &str, ty: Type, args: &[Operand]) -> Option<Operand> {
        let mut args = args.to_vec();
        let mut mnemonic = mnemonic.replace("vpermilvar", "vpermil").replace("vfmaddsub", "vfmaddsub213");
        let is_shift = ["psll", "psrl", "psra"].iter().any(|shift| mnemonic.starts_with(shift));
        if is_shift && mnemonic.as_bytes()[4] == b'i' {
            mnemonic.remove(4);
            args[1] = Operand::one(args[0].ty, self.reinterpret(Ty::F32, args[1].val));
        } else if is_shift && mnemonic.as_bytes()[4] == b'v' {
            mnemonic.insert(0, 'v');
        }
        let immediate = args.pop_if(|last| self.vector_of(last.ty).is_none());
        let immediate = if let Some(last) = immediate { Some(self.known(last.val)? as u8) } else { None };
        let form = register_form(mnemonic.trim_end_matches("64"), immediate.is_some())?;
        if matches!(&*mnemonic, "rcpss" | "rsqrtss") {
            args.push(args[0]);
        }
        if self.vector_of(ty).is_none() {
            let part = Ty::holding(self.width(ty));
            return Some(Operand::one(
                ty,
                self.machine(part, form, part.size(), [Val::NONE, args.first()?.val, Val::NONE], 0),
            ));
        }
        // Comparisons beyond the first eight exist only with a VEX prefix.
        if mnemonic.starts_with("cmp") && immediate? >= 8 {
            let inst =
                Inst::new(form, Size::D).vex(Vex::X, Reg::XMM0).reg(Reg::XMM0).rm(Reg::XMM1).imm(immediate?.into());
            let inputs = |half| [(Reg::XMM0, self.part(args[0], half)), (Reg::XMM1, self.part(args[1], half))];
            let half = |half| self.in_registers(Callee::Machine(inst), &inputs(half), &[(Reg::XMM0, Ty::V128)])[0];
            return Some(self.collect(ty, (0..args[0].len).map(half)));
        }
        let half = |half: u32| {
            let mut inputs = [Val::NONE; 3];
            for (input, &arg) in inputs.iter_mut().rev().zip(args.iter().rev()) {
                *input = self.part(arg, half.min(arg.len - 1));
            }
            let immediate = immediate.unwrap_or(0) >> if mnemonic == "mpsadbw" { 3 * half } else { 0 };
            self.machine(Ty::V128, form, Size::D, inputs, immediate)
        };
        Some(self.collect(ty, (0..self.flat_count(ty) as u32).map(half)))
    }
}
