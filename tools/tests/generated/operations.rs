//! Random instructions. Operands are first made safe, so that no result is poison. The sign and payload of a NaN are
//! never looked at.

use crate::function::{ACCESS_BYTES, Builder, Value};
use crate::types::{I1, I32, I64, Type, joined, pick};

impl Builder<'_> {
    fn word(&mut self, words: &'static str) -> &'static str {
        pick(self.rng, &words.split(' ').collect::<Vec<_>>())
    }

    pub fn binary(&mut self, op: &str, a: &Value, b: &Value) -> Value {
        self.emit(&a.ty, format_args!("{op} {a}, {}", b.text))
    }

    fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        let kind = if a.ty.is_int() { "icmp" } else { "fcmp" };
        self.emit(&a.ty.of(I1), format_args!("{kind} {predicate} {a}, {}", b.text))
    }

    pub fn select(&mut self, condition: &Value, a: &Value, b: &Value) -> Value {
        self.emit(&a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    fn cast(&mut self, op: &str, a: &Value, to: &Type) -> Value {
        if a.ty == *to { a.clone() } else { self.emit(to, format_args!("{op} {a} to {to}")) }
    }

    fn intrinsic(&mut self, ty: &Type, name: &str, arguments: &[&Value]) -> Value {
        self.emit(ty, format_args!("call {ty} @llvm.{name}({})", joined(arguments)))
    }

    fn resize(&mut self, a: &Value, to: &Type, extension: &str) -> Value {
        self.cast(if to.bits() < a.ty.bits() { "trunc" } else { extension }, a, to)
    }

    fn without_nan(&mut self, a: &Value) -> Value {
        if !a.ty.is_float() {
            return a.clone();
        }
        let is_nan = self.compare("uno", a, a);
        self.select(&is_nan, &a.ty.value(a.ty.real(1.5)), a)
    }

    /// 64 bits that depend on all of a scalar or vector, or on a few members of an aggregate.
    pub fn digest(&mut self, a: &Value) -> Value {
        let members = a.ty.members();
        if !members.is_empty() {
            return (0..members.len()).rev().step_by(members.len().div_ceil(4)).fold(I64.value(0), |sum, index| {
                let member = self.emit(&members[index], format_args!("extractvalue {a}, {index}"));
                let (digest, scaled) = (self.digest(&member), self.binary("mul", &sum, &I64.value(3)));
                self.binary("add", &scaled, &digest)
            });
        }
        let (plain, ty) = (self.without_nan(a), Type::Int(a.ty.total_bits()));
        let is_odd = a.ty.has_odd_lanes() && self.style.suits_llc;
        let plain = if is_odd {
            self.cast("zext", &plain, &a.ty.of(Type::Int(a.ty.bits().next_power_of_two().max(8))))
        } else {
            plain
        };
        let ty = if is_odd { Type::Int(plain.ty.total_bits()) } else { ty };
        let whole = self.cast("bitcast", &plain, &ty);
        let low = self.resize(&whole, &I64, "zext");
        (64..ty.bits()).step_by(64).fold(low, |sum, start| {
            let shifted = self.binary("lshr", &whole, &ty.value(start));
            let (limb, scaled) = (self.cast("trunc", &shifted, &I64), self.binary("mul", &sum, &I64.value(5)));
            self.binary("add", &scaled, &limb)
        })
    }

    pub fn mix(&mut self, a: &Value) {
        let (digest, hash) = (self.digest(a), self.hash.clone());
        let turned = self.intrinsic(&I64, "fshl", &[&hash, &hash, &I64.value(7)]);
        self.hash = self.binary("add", &turned, &digest);
    }

    fn random_comparison(&mut self, ty: &Type) -> Value {
        let predicate = match ty.is_int() {
            true => self.word("eq ne ult ule ugt uge slt sle sgt sge"),
            false => self.word("oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true false"),
        };
        let (a, b) = (self.operand(ty), self.operand(ty));
        self.compare(predicate, &a, &b)
    }

    pub fn condition(&mut self) -> Value {
        let ty = pick(self.rng, self.types);
        self.random_comparison(if ty.bits() == 0 { &I32 } else { ty.lane() })
    }

    /// `a`, which has as many lanes as `to`, by any cast that is defined for it.
    fn convert(&mut self, a: &Value, to: &Type) -> Value {
        let is_signed = self.rng.bool();
        match (a.ty.is_int(), to.is_int()) {
            (true, true) => self.resize(a, to, if is_signed { "sext" } else { "zext" }),
            (true, false) => self.cast(if is_signed { "sitofp" } else { "uitofp" }, a, to),
            (false, false) if a.ty.bits() == to.bits() && a.ty != *to => {
                let wide = self.cast("fpext", a, &to.of(Type::Float("float", 32)));
                self.cast("fptrunc", &wide, to)
            }
            (false, false) => self.cast(if to.bits() < a.ty.bits() { "fptrunc" } else { "fpext" }, a, to),
            (false, true) if self.rng.bool() && (to.bits() <= 64 || !self.style.suits_llc) => {
                self.intrinsic(to, if is_signed { "fptosi.sat" } else { "fptoui.sat" }, &[a])
            }
            (false, true) => {
                let most = if a.ty.bits() == 16 { 15 } else { 127 };
                let limit = 2f64.powi((to.bits() - u32::from(is_signed)).min(most) as i32);
                let real = |value| a.ty.value(a.ty.real(value));
                let (below, above) = (
                    self.compare("olt", a, &real(limit)),
                    self.compare("oge", a, &real(if is_signed { -limit } else { 0.0 })),
                );
                let fits = self.binary("and", &below, &above);
                let safe = self.select(&fits, a, &real(0.0));
                self.cast(if is_signed { "fptosi" } else { "fptoui" }, &safe, to)
            }
        }
    }

    /// A value of type `ty` that comes from others.
    pub fn converted(&mut self, ty: &Type) -> Value {
        let alike = self.values.iter().filter(|value| value.ty.bits() != 0 && value.ty.lanes() == ty.lanes());
        let alike: Vec<_> = alike.cloned().collect();
        match ty {
            _ if ty.bits() == 0 => self.constant(ty),
            _ if !alike.is_empty() && self.rng.u32(..4) != 0 => {
                let source = pick(self.rng, &alike);
                self.convert(&source, ty)
            }
            _ if ty.is_int() => self.load(ty),
            _ => {
                let source = self.load(&ty.of(Type::Int(16)));
                self.convert(&source, ty)
            }
        }
    }

    /// A pointer to at least [`ACCESS_BYTES`], aligned to `align`.
    fn address(&mut self, align: u32) -> String {
        let base = if self.rng.bool() { "%memory".into() } else { format!("@memory{}", self.seed) };
        let stride = pick(self.rng, &[1, 2, 4, 8, 12, 16]).max(align).next_multiple_of(align);
        let mask = (ACCESS_BYTES / stride.next_power_of_two()) - 1;
        let known: Vec<_> = self.values.iter().filter(|value| matches!(value.ty, Type::Int(8..))).cloned().collect();
        let index = match self.rng.bool() && !known.is_empty() {
            true => {
                let any = pick(self.rng, &known);
                self.binary("and", &any, &any.ty.value(mask))
            }
            false => I64.value(self.rng.u32(..=mask)),
        };
        format!(
            "ptr {}",
            self.emit(&I64, format_args!("getelementptr inbounds [{stride} x i8], ptr {base}, {index}")).text
        )
    }

    /// The integers of whole bytes that stand for `ty` in memory.
    fn stored_type(ty: &Type) -> Type {
        ty.of(Type::Int(if ty.lanes().is_some() {
            ty.bits().next_power_of_two().max(8)
        } else {
            ty.bits().next_multiple_of(8)
        }))
    }

    fn load(&mut self, ty: &Type) -> Value {
        let stored = Self::stored_type(ty);
        if stored.total_bits() > 8 * ACCESS_BYTES {
            return self.constant(ty);
        }
        let (address, volatile) = (self.address(1), self.word("   volatile"));
        let value = self.emit(&stored, format_args!("load {volatile} {stored}, {address}, align 1"));
        self.cast("trunc", &value, ty)
    }

    fn memory(&mut self, ty: &Type) -> Value {
        let a = self.operand(ty);
        let variables: Vec<_> = self.variables.iter().filter(|variable| variable.ty == *ty).cloned().collect();
        match self.rng.u32(..10) {
            0..5 if !variables.is_empty() => {
                let [from, to] = [(); 2].map(|()| pick(self.rng, &variables).text);
                let old = self.emit(ty, format_args!("load {ty}, ptr {from}"));
                self.line(format_args!("store {a}, ptr {to}"));
                return old;
            }
            5 => {
                let (to, from, size) = (self.address(1), self.address(1), self.rng.u32(..=ACCESS_BYTES));
                let byte = self.operand(&Type::Int(8));
                let (name, source) = if self.rng.bool() { ("memmove", from) } else { ("memset", byte.to_string()) };
                self.line(format_args!("call void @llvm.{name}({to}, {source}, i64 {size}, i1 false)"));
            }
            6 | 7 if matches!(ty, Type::Int(8 | 16 | 32 | 64)) => {
                let (address, b) = (self.address(8), self.operand(ty));
                if self.rng.u32(..4) == 0 {
                    let both = Type::Struct(vec![ty.clone(), I1]);
                    return self.emit(&both, format_args!("cmpxchg {address}, {a}, {b} seq_cst monotonic"));
                }
                let op =
                    self.word("xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat");
                return self.emit(ty, format_args!("atomicrmw {op} {address}, {a} acq_rel"));
            }
            6 | 7 if ty.lanes().is_some() && ty.is_int() && *ty == Self::stored_type(ty) && ty.total_bits() <= 512 => {
                let (address, mask) = (self.address(1), self.random_comparison(ty));
                let address = address.replace("ptr", "ptr align 1");
                if self.rng.bool() {
                    return self.emit(ty, format_args!("call {ty} @llvm.masked.load({address}, {mask}, {a})"));
                }
                self.line(format_args!("call void @llvm.masked.store({a}, {address}, {mask})"));
            }
            _ if ty.bits() != 0 && Self::stored_type(ty).total_bits() <= 8 * ACCESS_BYTES => {
                let value =
                    if ty.is_int() { self.cast("sext", &a, &Self::stored_type(ty)) } else { self.without_nan(&a) };
                let address = self.address(1);
                self.line(format_args!("store {value}, {address}, align 1"));
            }
            _ => {}
        }
        self.load(if ty.is_int() { ty } else { &I64 })
    }

    /// A shift count for `ty`: a constant, one value for all lanes, or any.
    fn count(&mut self, ty: &Type) -> Value {
        let is_uniform = ty.lanes().is_some() && self.rng.bool();
        let own = if is_uniform { ty.lane() } else { ty };
        if self.rng.bool() || ty.bits() == 1 {
            return ty.value(ty.splat(self.rng.u32(..ty.bits())));
        }
        let any = self.operand(own);
        let (op, bound) = if ty.bits().is_power_of_two() { ("and", ty.bits() - 1) } else { ("urem", ty.bits()) };
        let count = self.binary(op, &any, &own.value(own.splat(bound)));
        if is_uniform { self.broadcast(&count, ty) } else { count }
    }

    fn broadcast(&mut self, lane: &Value, ty: &Type) -> Value {
        let first = self.emit(ty, format_args!("insertelement {ty} poison, {lane}, i64 0"));
        self.emit(ty, format_args!("shufflevector {first}, {ty} poison, {} zeroinitializer", ty.of(I32)))
    }

    /// Computes at a greater width and truncates: the upper half of a product, an average, or a clamped sum.
    fn narrowed(&mut self, a: &Value, b: &Value) -> Value {
        let (bits, extension) = (a.ty.bits(), self.word("sext zext"));
        let wide = a.ty.of(Type::Int(if bits == 8 && self.rng.bool() { 32 } else { 2 * bits }));
        let number = |value: i128| wide.value(wide.splat(value));
        let (x, y, shift) = (self.cast(extension, a, &wide), self.cast(extension, b, &wide), self.word("lshr ashr"));
        let (op, half) = (self.word("mul add add sub"), 1 << (bits - 1));
        let exact = self.binary(op, &x, &y);
        let result = match self.rng.u32(..5) {
            0 | 1 if op == "mul" => self.binary(shift, &exact, &number(bits.into())),
            0 | 1 => {
                let rounded = self.binary("add", &exact, &number(1));
                self.binary(shift, &rounded, &number(1))
            }
            2 => self.intrinsic(&wide, "umin", &[&exact, &number(2 * half - 1)]),
            _ => {
                let (low, top) = (pick(self.rng, &[0, -half]), self.word("smin smin umin"));
                let mut bounds = [("smax", low), (top, low + 2 * half - 1)];
                self.rng.shuffle(&mut bounds);
                bounds.into_iter().fold(exact, |x, (name, bound)| self.intrinsic(&wide, name, &[&x, &number(bound)]))
            }
        };
        self.cast("trunc", &result, &a.ty)
    }

    fn integer(&mut self, ty: &Type) -> Value {
        let (a, b, number) = (self.operand(ty), self.operand(ty), |value: i32| ty.value(ty.splat(value)));
        let (name, arguments) = match self.rng.u32(..20) {
            0..3 => {
                let (op, count) = (self.word("shl lshr ashr"), self.count(ty));
                return self.binary(op, &a, &count);
            }
            3 | 4 if ty.bits() > 2 && ty.bits() <= 130 => {
                let divisor = if self.rng.bool() {
                    let unused = 32 - ty.bits().min(32);
                    let choices = [2, 3, 7, 8, 10, -4, -7, 641, i32::MIN >> unused, self.rng.i32(..)];
                    number(
                        Some(pick(self.rng, &choices) << unused >> unused)
                            .filter(|d| !matches!(d, -1 | 0))
                            .unwrap_or(3),
                    )
                } else {
                    let next = self.binary("add", &b, &number(1));
                    let is_safe = self.compare("ugt", &next, &number(1));
                    self.select(&is_safe, &b, &number(3))
                };
                let op = self.word("udiv sdiv urem srem");
                return self.binary(op, &a, &divisor);
            }
            5 | 6 => (self.word("smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat"), vec![a, b]),
            7 => (self.word("ctlz cttz abs"), vec![a, I1.value(false)]),
            8 => (
                self.word(if ty.bits().is_multiple_of(16) { "ctpop bitreverse bswap" } else { "ctpop bitreverse" }),
                vec![a],
            ),
            9 => {
                let count = if self.rng.bool() { self.count(ty) } else { self.operand(ty) };
                (self.word("fshl fshr"), vec![a.clone(), pick(self.rng, &[a, b]), count])
            }
            10 => {
                let name = format!("{}.with.overflow", self.word("sadd uadd ssub usub smul umul"));
                let both = self.intrinsic(&Type::Struct(vec![ty.clone(), ty.of(I1)]), &name, &[&a, &b]);
                let index = self.rng.usize(..2);
                return self.emit(&both.ty.members()[index], format_args!("extractvalue {both}, {index}"));
            }
            11 if ty.bits() > 1 => match self.rng.bool() {
                true => (self.word("scmp ucmp"), vec![a, b]),
                false => (self.word("sshl.sat ushl.sat"), vec![a, self.count(ty)]),
            },
            // llc crashes on a saturating truncation of one lane.
            12..14 if (2..=64).contains(&ty.bits()) && !(self.style.suits_llc && ty.lanes() == Some(1)) => {
                return self.narrowed(&a, &b);
            }
            14 => {
                // A carry, or a logical `and` or `or` of conditions.
                let (less, other) = (self.compare("ult", &a, &b), self.random_comparison(ty));
                let fixed = other.ty.value(other.ty.splat(self.rng.u32(..2)));
                let condition = match self.rng.u32(..4) {
                    0 => self.select(&less, &other, &fixed),
                    1 => self.select(&less, &fixed, &other),
                    _ => less,
                };
                let (carry, op) = (self.cast("zext", &condition, ty), self.word("add sub"));
                let partial = self.binary(op, &b, &a);
                return self.binary(op, &partial, &carry);
            }
            _ => {
                let op = self.word("add add sub mul and or xor");
                return self.binary(op, &a, &b);
            }
        };
        self.intrinsic(ty, name, &arguments.iter().collect::<Vec<_>>())
    }

    fn float(&mut self, ty: &Type) -> Value {
        let (a, b) = (self.operand(ty), self.operand(ty));
        // For the wider types that makes llc crash.
        let tells_zeros_apart = ty.bits() <= 64 || !self.style.suits_llc;
        let (name, arguments) = match self.rng.u32(..14) {
            0 => return self.emit(ty, format_args!("fneg {a}")),
            1 | 2 => (self.word("fabs sqrt floor ceil trunc rint nearbyint round roundeven"), vec![a]),
            3 => ("copysign", vec![a, self.without_nan(&b)]),
            4 if tells_zeros_apart => (self.word("minimum maximum"), vec![a, b]),
            5 => {
                // Either zero may be chosen.
                let name = self.word("minnum maxnum");
                let chosen = self.intrinsic(ty, name, &[&a, &b]);
                return self.binary("fadd", &chosen, &ty.value("zeroinitializer"));
            }
            6 if ty.bits() > 16 => ("fma", vec![a, b, self.operand(ty)]),
            8 => {
                let predicate = self.word("olt ogt ole ugt");
                let condition =
                    if self.rng.bool() { self.compare(predicate, &a, &b) } else { self.compare(predicate, &b, &a) };
                return self.select(&condition, &a, &b);
            }
            7 if tells_zeros_apart => {
                let classes = I32.value(self.rng.u32(..256) << 2 | pick(self.rng, &[0, 3]));
                return self.intrinsic(&ty.of(I1), "is.fpclass", &[&a, &classes]);
            }
            _ => {
                let op = self.word("fadd fadd fsub fsub fmul fmul fdiv fdiv frem");
                return self.binary(op, &a, &b);
            }
        };
        self.intrinsic(ty, name, &arguments.iter().collect::<Vec<_>>())
    }

    fn across_lanes(&mut self, ty: &Type, len: u32) -> Value {
        let (a, b, lane) = (self.operand(ty), self.operand(ty), self.operand(ty.lane()));
        let index = if self.rng.bool() {
            I32.value(self.rng.u32(..len))
        } else {
            let any = self.operand(&I32);
            self.binary("urem", &any, &I32.value(len))
        };
        match self.rng.u32(..8) {
            0 => self.emit(ty.lane(), format_args!("extractelement {a}, {index}")),
            1 => self.emit(ty, format_args!("insertelement {a}, {lane}, {index}")),
            2 => self.broadcast(&lane, ty),
            3 if ty.is_int() => {
                let name = format!("vector.reduce.{}", self.word("add mul and or xor smax smin umax umin"));
                self.intrinsic(ty.lane(), &name, &[&a])
            }
            3 => {
                let name = self.word("vector.reduce.fadd vector.reduce.fmul");
                self.intrinsic(ty.lane(), name, &[&lane, &a])
            }
            _ => {
                let count = pick(self.rng, &[len, len, len, len.div_ceil(2), (2 * len).min(32)]);
                let (start, pattern) = (self.rng.u32(..len), self.rng.u32(..8));
                let mut source = |at| match pattern {
                    0 => self.rng.u32(..len),
                    1 => at + start,
                    2 => at / 2 + at % 2 * len + start % 2 * (len / 2),
                    3 => 2 * at + start % 2,
                    4 => at + self.rng.u32(..2) * len,
                    5 => 2 * len - 1 - at % len,
                    _ => self.rng.u32(..2 * len),
                };
                let picks = joined((0..count).map(|at| I32.value(source(at) % (2 * len))));
                self.emit(
                    &Type::Vector(count, ty.lane().clone().into()),
                    format_args!("shufflevector {a}, {b}, <{count} x i32> <{picks}>"),
                )
            }
        }
    }

    /// The bits of `a` as another type of their size.
    fn reinterpreted(&mut self, a: &Value) -> Value {
        let (plain, lane, bits) =
            (self.without_nan(a), Type::scalar(self.rng, true, self.style.suits_llc), a.ty.total_bits());
        let is_odd = |ty: &Type| !ty.bits().is_multiple_of(8);
        let to = match bits / lane.bits() {
            _ if self.style.suits_llc && (is_odd(&a.ty) || is_odd(&lane) || bits > 128) => return plain,
            1 if bits == lane.bits() => lane,
            len @ ..=32 if bits.is_multiple_of(lane.bits()) => Type::Vector(len, lane.into()),
            _ => Type::Int(bits),
        };
        let value = self.cast("bitcast", &plain, &to);
        self.without_nan(&value)
    }

    /// Writes a random operation, and gives its result.
    pub fn operation(&mut self) -> Value {
        let recent =
            self.values.last().map(|value| value.ty.clone()).filter(|ty| ty.total_bits() <= 1024 && self.rng.bool());
        let ty = &recent.unwrap_or_else(|| pick(self.rng, self.types));
        let members = ty.members();
        match self.rng.u32(..20) {
            0..3 => self.memory(ty),
            3 | 4 => {
                let (a, b) = (self.operand(ty), self.operand(ty));
                let condition = match ty.lanes() {
                    Some(_) if self.rng.bool() => self.random_comparison(ty),
                    Some(_) if self.rng.bool() => self.operand(&ty.of(I1)),
                    _ => self.condition(),
                };
                self.select(&condition, &a, &b)
            }
            _ if !members.is_empty() => {
                let (a, index) = (self.operand(ty), self.rng.usize(..members.len()));
                if self.rng.bool() {
                    return self.emit(&members[index], format_args!("extractvalue {a}, {index}"));
                }
                let member = self.operand(&members[index]);
                self.emit(ty, format_args!("insertvalue {a}, {member}, {index}"))
            }
            5 | 6 => self.random_comparison(ty),
            7..10 => {
                let (a, lane) = (self.operand(ty), Type::scalar(self.rng, ty.lanes().is_some(), self.style.suits_llc));
                self.convert(&a, &ty.of(lane))
            }
            10 => {
                let a = self.operand(ty);
                if self.rng.u32(..4) == 0 { self.emit(ty, format_args!("freeze {a}")) } else { self.reinterpreted(&a) }
            }
            11..14 if let Some(len) = ty.lanes() => self.across_lanes(ty, len),
            _ if ty.is_int() => self.integer(ty),
            _ => self.float(ty),
        }
    }
}
