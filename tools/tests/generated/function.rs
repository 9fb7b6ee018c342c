//! A program's functions and their control flow.
//!
//! A function calls only later ones. Any block may jump to any other, but backwards only while fuel is left, and each
//! has an edge to the next, so its dominators come before it. Values are mixed into a hash, which the program prints.

use crate::Style;
use crate::types::{I1, I32, I64, Type, joined, pick};
use fastrand::Rng;
use std::fmt::{self, Write};

/// How many bytes an access at a random offset may cover, and how large that offset may be.
pub const ACCESS_BYTES: u32 = 128;

/// A constant or a name, which is displayed with its type.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub text: String,
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.text)
    }
}

impl Type {
    pub fn value(&self, text: impl ToString) -> Value {
        Value { ty: self.clone(), text: text.to_string() }
    }
}

pub struct Signature {
    name: String,
    convention: &'static str,
    result: Type,
    /// Each with its attribute.
    parameters: Vec<(Type, &'static str)>,
    throws: bool,
}

#[derive(Default)]
struct Block {
    phis: Vec<Value>,
    code: String,
    /// What it and its dominators define.
    values: Vec<Value>,
    /// Once for each edge: the block that it comes from, and the label that it leaves.
    incoming: Vec<(usize, String)>,
    hash: String,
    fuel: String,
}

/// Writes one function.
pub struct Builder<'a> {
    pub rng: &'a mut Rng,
    pub style: Style,
    pub seed: u64,
    /// The types that the program favours, so that its values meet.
    pub types: &'a [Type],
    callees: &'a [Signature],
    calls_left: u32,
    pub next_name: &'a mut u32,
    pub code: String,
    pub values: Vec<Value>,
    /// The `alloca`s that each hold one value.
    pub variables: Vec<Value>,
    pub hash: Value,
}

impl Builder<'_> {
    pub fn line(&mut self, text: impl fmt::Display) {
        _ = writeln!(self.code, "  {text}");
    }

    fn name(&mut self, ty: &Type) -> Value {
        *self.next_name += 1;
        ty.value(format!("%v{}", self.next_name))
    }

    pub fn emit(&mut self, ty: &Type, instruction: impl fmt::Display) -> Value {
        let value = self.name(ty);
        self.line(format_args!("{} = {instruction}", value.text));
        value
    }

    pub fn constant(&mut self, ty: &Type) -> Value {
        ty.value(ty.constant(self.rng))
    }

    /// A value of type `ty`: mostly a recent one.
    pub fn operand(&mut self, ty: &Type) -> Value {
        let known: Vec<_> = self.values.iter().filter(|value| value.ty == *ty).cloned().collect();
        match self.rng.u32(..10) {
            0 | 1 => self.constant(ty),
            _ if known.is_empty() => self.converted(ty),
            2..6 => pick(self.rng, &known[known.len().saturating_sub(2)..]),
            _ => pick(self.rng, &known),
        }
    }

    fn call_text(&mut self, callee: &Signature) -> String {
        let argument = |(ty, attribute): &(Type, &str)| format!("{ty} {attribute} {}", self.operand(ty).text);
        let arguments = joined(callee.parameters.iter().map(argument));
        format!("{} {} {}({arguments})", callee.convention, callee.result, callee.name)
    }

    fn instructions(&mut self) {
        let mut pending = Vec::new();
        for _ in 0..self.rng.u32(..14) {
            let callee = self.callees.get(self.rng.usize(..12)).filter(|callee| !callee.throws && self.calls_left > 0);
            let value = match callee {
                Some(callee) => {
                    self.calls_left -= 1;
                    let text = self.call_text(callee);
                    self.emit(&callee.result, format_args!("call {text}"))
                }
                None => self.operation(),
            };
            if self.style.traces {
                let (number, digest) = (*self.next_name, self.digest(&value));
                self.line(format_args!(
                    "call i32 (ptr, ...) @printf(ptr @format, i64 {number}, {digest}) ; {}",
                    value.text
                ));
            }
            pending.extend((self.rng.u32(..3) != 0).then(|| value.clone()));
            self.values.push(value);
        }
        for value in pending {
            self.mix(&value);
        }
    }

    /// Ends block `index`, and gives the label that each edge leaves from.
    fn terminator(&mut self, own: &Signature, index: usize, targets: &[usize], fuel: &Value) -> Vec<String> {
        let (label, has_fuel) = (format!("b{index}"), self.emit(&I1, format_args!("icmp sgt {fuel}, 0")));
        let thrower = self.callees.iter().find(|callee| callee.throws && self.calls_left > 0);
        match *targets {
            [next] => self.line(format_args!("br label %b{next}")),
            [next, other]
                if other > index
                    && let Some(callee) = thrower =>
            {
                self.calls_left -= 1;
                let text = self.call_text(callee);
                let result = self
                    .emit(&callee.result, format_args!("invoke {text} to label %ok{index} unwind label %pad{index}"));
                let (old, seed) = (self.hash.clone(), self.seed);
                self.line(format_args!("ok{index}:"));
                self.mix(&result);
                self.line(format!("store {}, ptr @last{seed}\n  br label %b{next}\npad{index}:", self.hash));
                self.line(format_args!("%caught{index} = landingpad {{ptr, i32}} catch ptr null"));
                self.line(format_args!("%thrown{index} = extractvalue {{ptr, i32}} %caught{index}, 0"));
                self.line(format_args!(
                    "call ptr @__cxa_begin_catch(ptr %thrown{index})\n  call void @__cxa_end_catch()"
                ));
                self.line(format_args!("br label %b{other}"));
                self.hash = old;
                return vec![format!("ok{index}"), format!("pad{index}")];
            }
            [next, other] => {
                let wish = self.condition();
                let goes = if other > index { wish } else { self.binary("and", &wish, &has_fuel) };
                if self.rng.u32(..8) == 0 {
                    let [next_address, other_address] =
                        [next, other].map(|to| format!("ptr blockaddress({}, %b{to})", own.name));
                    self.line(format_args!("%address{index} = select {goes}, {other_address}, {next_address}"));
                    self.line(format_args!("indirectbr ptr %address{index}, [label %b{next}, label %b{other}]"));
                } else {
                    self.line(format_args!("br {goes}, label %b{other}, label %b{next}"));
                }
            }
            _ => {
                let ty = Type::Int(pick(self.rng, &[8, 13, 32, 32, 64, 70]));
                let (first, step, any) = (self.rng.i32(-20..20), pick(self.rng, &[1, 1, 3, 9]), self.operand(&ty));
                let small = self.binary("and", &any, &ty.value(7));
                let spread = self.binary("mul", &small, &ty.value(step));
                let key = self.binary("add", &spread, &ty.value(first));
                let key = self.select(&has_fuel, &key, &ty.value(first - 1));
                let cases = targets[1..]
                    .iter()
                    .zip(0..)
                    .map(|(to, case)| format!("{ty} {}, label %b{to} ", first + step * case));
                self.line(format_args!("switch {key}, label %b{} [{}]", targets[0], cases.collect::<String>()));
            }
        }
        vec![label; targets.len()]
    }

    fn leave(&mut self, own: &Signature) {
        for variable in self.variables.clone() {
            let value = self.emit(&variable.ty, format_args!("load {}, ptr {}", variable.ty, variable.text));
            self.mix(&value);
        }
        let (seed, result) = (self.seed, self.operand(&own.result));
        for global in ["last", "hash"] {
            let value = self.emit(&I64, format_args!("load i64, ptr @{global}{seed}"));
            self.mix(&value);
        }
        self.line(format!("store {}, ptr @hash{seed}", self.hash));
        if own.throws {
            let throws = self.condition();
            self.line(format_args!("br {throws}, label %throw, label %return\nthrow:"));
            self.line("%object = call ptr @__cxa_allocate_exception(i64 4)");
            self.line("call void @__cxa_throw(ptr %object, ptr @_ZTIi, ptr null)\n  unreachable\nreturn:");
        }
        match self.callees.iter().find(|callee| callee.result == own.result && !callee.throws) {
            Some(callee) => {
                let text = self.call_text(callee);
                let result = self.emit(&own.result, format_args!("tail call {text}"));
                self.line(format_args!("ret {result}"));
            }
            None => self.line(format_args!("ret {result}")),
        }
    }

    fn enter(&mut self, own: &Signature) -> String {
        self.values = own.parameters.iter().map(|(ty, _)| self.name(ty)).collect();
        let parameters = own.parameters.iter().zip(&self.values);
        let parameters = joined(parameters.map(|((ty, attribute), value)| format!("{ty} {attribute} {}", value.text)));
        let (size, align) = (2 * ACCESS_BYTES, pick(self.rng, &[8, 16, 64]));
        let count = if self.rng.u32(..8) == 0 {
            self.emit(&I32, format!("load i32, ptr @one{}", self.seed))
        } else {
            I32.value(1)
        };
        self.line(format_args!("%memory = alloca [{size} x i8], {count}, align {align}"));
        self.line(format!("call void @llvm.memcpy(ptr %memory, ptr @memory{}, i64 {size}, i1 false)", self.seed));
        for _ in 0..self.rng.u32(..5) {
            let ty = pick(self.rng, self.types);
            let ty = if self.style.suits_llc && ty.has_odd_lanes() { I64 } else { ty };
            let (variable, first) = (self.emit(&ty, format_args!("alloca {ty}")), self.operand(&ty));
            self.line(format_args!("store {first}, ptr {}", variable.text));
            self.variables.push(variable);
        }
        parameters
    }

    fn function(&mut self, own: &Signature, attributes: &str) -> String {
        let count = pick(self.rng, &[1, 1, 2, 4, 6, 9]);
        let mut targets_of = |index: usize| {
            let others = if index + 1 == count { return Vec::new() } else { pick(self.rng, &[0, 1, 1, 1, 1, 3, 7]) };
            [index + 1].into_iter().chain((0..others).map(|_| self.rng.usize(1..count))).collect()
        };
        let targets: Vec<Vec<usize>> = (0..count).map(&mut targets_of).collect();
        let parameters = self.enter(own);
        let mut blocks: Vec<Block> = (0..count).map(|_| Block::default()).collect();
        for (index, dominator) in nearest_dominators(&targets).into_iter().enumerate() {
            let mut fuel = I32.value(12);
            if index != 0 {
                self.values = blocks[dominator].values.clone();
                let types: Vec<_> = (0..self.rng.u32(..7)).map(|_| pick(self.rng, &self.types[..3])).collect();
                let phis: Vec<_> = [I32, I64].iter().chain(&types).map(|ty| self.name(ty)).collect();
                (fuel, self.hash) = (self.binary("sub", &phis[0], &I32.value(1)), phis[1].clone());
                self.values.extend_from_slice(&phis[2..]);
                blocks[index].phis = phis;
            }
            self.instructions();
            if targets[index].is_empty() {
                self.leave(own);
            } else {
                let labels = self.terminator(own, index, &targets[index], &fuel);
                targets[index].iter().zip(labels).for_each(|(&to, label)| blocks[to].incoming.push((index, label)));
            }
            let block = &mut blocks[index];
            (block.code, block.values) = (std::mem::take(&mut self.code), self.values.clone());
            (block.hash, block.fuel) = (self.hash.text.clone(), fuel.text);
        }
        let linkage = pick(self.rng, &["", "internal"]);
        let mut text =
            format!("define {linkage} {} {} {}({parameters}) {attributes} {{\n", own.convention, own.result, own.name);
        for (index, block) in blocks.iter().enumerate() {
            _ = writeln!(text, "b{index}:");
            for (position, phi) in block.phis.iter().enumerate() {
                let mut choose = |from: &Block| match position {
                    0 => from.fuel.clone(),
                    1 => from.hash.clone(),
                    _ => {
                        let known =
                            from.values.iter().filter(|value| value.ty == phi.ty).map(|value| value.text.clone());
                        let choices: Vec<_> = known.chain([phi.ty.constant(self.rng)]).collect();
                        pick(self.rng, &choices)
                    }
                };
                let chosen: Vec<_> = blocks.iter().map(&mut choose).collect();
                let entries =
                    joined(block.incoming.iter().map(|(from, label)| format!("[{}, %{label}]", chosen[*from])));
                _ = writeln!(text, "  {} = phi {} {entries}", phi.text, phi.ty);
            }
            text += &block.code;
        }
        text + "}\n"
    }
}

/// For each block but the first, the last block that every path to it passes through.
fn nearest_dominators(targets: &[Vec<usize>]) -> Vec<usize> {
    let mut sets = vec![u32::MAX; targets.len()];
    sets[0] = 1;
    for _ in targets {
        for (from, targets) in targets.iter().enumerate() {
            targets.iter().for_each(|&to| sets[to] &= sets[from] | 1 << to);
        }
    }
    sets.iter().enumerate().map(|(block, set)| (set & !(1 << block) | 1).ilog2() as usize).collect()
}

/// The processors whose code this machine can run.
fn processors() -> &'static [&'static str] {
    let has_v3 =
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("bmi2");
    if has_v3 { &["x86-64", "x86-64-v2", "x86-64-v3"] } else { &["x86-64", "x86-64-v2", "x86-64"] }
}

/// The functions and variables of one program. `@run<seed>` runs it.
pub fn program(seed: u64, style: Style) -> String {
    let rng = &mut Rng::with_seed(seed);
    let types: Vec<_> = (0..rng.u32(2..6)).map(|_| Type::random(rng, 0, style.suits_llc)).chain([I32, I64]).collect();
    let signature = |index| {
        let is_first = index == 0;
        let convention = pick(rng, &["", "", "", "fastcc", "fastcc", "tailcc", "coldcc", "win64cc", "preserve_mostcc"]);
        // At -O0, llc's code can go wrong after a `tailcc` call with arguments on the stack.
        let convention = if style.suits_llc && convention == "tailcc" { "fastcc" } else { convention };
        let count = if is_first { 0 } else { pick(rng, &[1, 2, 3, 5, 9, 18]) };
        let parameter = |_| {
            let ty = pick(rng, &types);
            (ty.clone(), if matches!(ty, Type::Int(..32)) { pick(rng, &["", "signext", "zeroext"]) } else { "" })
        };
        let parameters = (0..count).map(parameter).collect();
        let throws = !is_first && matches!(convention, "" | "fastcc") && rng.u32(..3) == 0;
        // With these conventions llc restores the registers that hold other results.
        let result = if is_first || (style.suits_llc && matches!(convention, "preserve_mostcc" | "coldcc")) {
            I64
        } else {
            pick(rng, &types)
        };
        Signature { name: format!("@f{seed}.{index}"), convention, result, parameters, throws }
    };
    let signatures: Vec<_> = (0..4).map(signature).collect();
    let (processor, bytes) = (pick(rng, processors()), Type::Array(2 * ACCESS_BYTES / 8, I64.into()));
    let mut text = format!("@memory{seed} = global {bytes} {}\n@one{seed} = global i32 1\n", bytes.constant(rng));
    _ = writeln!(text, "@hash{seed} = internal global i64 0\n@last{seed} = global i64 0");
    let next_name = &mut 0;
    for (index, own) in signatures.iter().enumerate() {
        let inlining = pick(rng, &["", "noinline"]);
        let attributes = format!(r#"{inlining} "target-cpu"="{processor}" personality ptr @__gxx_personality_v0"#);
        let (callees, (code, values, variables), hash) =
            (&signatures[index + 1..], Default::default(), I64.value(index));
        let mut builder = Builder {
            rng,
            style,
            seed,
            types: &types,
            callees,
            calls_left: 3,
            next_name,
            code,
            values,
            variables,
            hash,
        };
        text += &builder.function(own, &attributes);
    }
    let first = &signatures[0];
    text + &format!(
        "define void @run{seed}() {{\n  %result = call {} i64 {}()\n  %hash = load i64, ptr @hash{seed}\n  \
         %both = xor i64 %hash, %result\n  call i32 (ptr, ...) @printf(ptr @format, i64 {seed}, i64 %both)\n  ret void\n}}\n",
        first.convention, first.name
    )
}
