//! Printing a summary index.
//!
//! Entries are numbered in the order in which they are printed: modules by path, globals by id, then types.

use ir_core::HashMap;
use ir_core::spelling::push_quoted;
use ir_core::summary::{self, Access, FlagField, Function, Guid, Index, Kind, Offsets, Summary, TypeId, VirtualCall};

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    module_slots: Vec<usize>,
    global_slots: HashMap<Guid, usize>,
    type_slots: HashMap<Guid, usize>,
}

macro_rules! put {
    ($printer:expr, $($format:tt)*) => { $printer.out.extend_from_slice(format!($($format)*).as_bytes()) };
}

/// Appends `index` as text.
pub fn print_summary(index: &Index, out: &mut Vec<u8>) {
    fn by_guid<'a, T>(named: impl Iterator<Item = (&'a Vec<u8>, T)>) -> Vec<(Guid, &'a Vec<u8>, T)> {
        let mut entries: Vec<_> = named.map(|(name, entry)| (summary::guid(name), name, entry)).collect();
        entries.sort_by_key(|entry| entry.0);
        entries
    }
    let mut modules: Vec<_> = index.modules.iter().enumerate().collect();
    modules.sort_by_key(|(_, module)| &module.path);
    let mut module_slots = vec![0; modules.len()];
    modules.iter().enumerate().for_each(|(slot, &(module, _))| module_slots[module] = slot);
    let type_ids = by_guid(index.type_ids.iter());
    let first_vtable = modules.len() + index.globals.len();
    let first_type = first_vtable + index.compatible_vtables.len();
    let mut printer = Printer {
        out,
        module_slots,
        global_slots: index.globals.keys().copied().zip(modules.len()..).collect(),
        type_slots: type_ids.iter().map(|entry| entry.0).zip(first_type..).collect(),
    };

    put!(printer, "\n");
    for (slot, (_, module)) in modules.iter().enumerate() {
        put!(printer, "^{slot} = module: (path: ");
        push_quoted(printer.out, if module.path.is_empty() { b"[Regular LTO]" } else { &module.path });
        printer.numbers(", hash: ", &module.hash.map(u64::from));
        put!(printer, ")\n");
    }
    for (slot, (&guid, global)) in (modules.len()..).zip(&index.globals) {
        let summaries =
            |printer: &mut Printer| printer.optional_list(", summaries: ", &global.summaries, Printer::summary);
        if global.name.is_empty() {
            put!(printer, "^{slot} = gv: (guid: {guid}");
            summaries(&mut printer);
            put!(printer, ")\n");
        } else {
            printer.named_entry(slot, "gv", &global.name, guid, summaries);
        }
    }
    for (slot, &(guid, name, type_id)) in (first_type..).zip(&type_ids) {
        printer.named_entry(slot, "typeid", name, guid, |printer| printer.type_id(type_id));
    }
    for (slot, (name, tables)) in (first_vtable..).zip(&index.compatible_vtables) {
        printer.named_entry(slot, "typeidCompatibleVTable", name, summary::guid(name), |printer| {
            printer.list(", summary: ", tables, |printer, &(offset, table)| {
                put!(printer, "(offset: {offset}, {})", printer.global(Some(table)));
            });
        });
    }
    let mut slot = first_type + type_ids.len();
    if index.flags != 0 {
        put!(printer, "^{slot} = flags: {}\n", index.flags);
        slot += 1;
    }
    put!(printer, "^{slot} = blockcount: {}\n", index.block_count);
}

fn name_of(names: &[&str], value: u64) -> String {
    names.get(value as usize).filter(|name| !name.is_empty()).map_or_else(|| value.to_string(), |name| name.to_string())
}

fn offsets_text(Offsets { parameter, start, end }: &Offsets) -> String {
    format!("param: {parameter}, offset: [{start}, {}]", end.wrapping_sub(1))
}

impl Printer<'_> {
    fn list<T>(&mut self, label: &str, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        put!(self, "{label}(");
        for (index, item) in items.into_iter().enumerate() {
            self.out.extend_from_slice(if index == 0 { b"" } else { b", " });
            print(self, item);
        }
        self.out.push(b')');
    }

    fn optional_list<T>(&mut self, label: &str, items: impl IntoIterator<Item = T>, print: impl FnMut(&mut Self, T)) {
        let mut items = items.into_iter().peekable();
        if items.peek().is_some() {
            self.list(label, items, print);
        }
    }

    fn numbers(&mut self, label: &str, numbers: &[u64]) {
        self.list(label, numbers, |printer, number| put!(printer, "{number}"));
    }

    fn flags(&mut self, label: &str, fields: &[FlagField], flags: u64) {
        self.list(label, fields, |printer, field| {
            put!(printer, "{}: {}", field.name, name_of(field.values, field.get(flags)))
        });
    }

    fn named_entry(&mut self, slot: usize, kind: &str, name: &[u8], guid: Guid, rest: impl FnOnce(&mut Self)) {
        put!(self, "^{slot} = {kind}: (name: ");
        push_quoted(self.out, name);
        rest(self);
        put!(self, ") ; guid = {guid}\n");
    }

    fn global(&self, guid: Option<Guid>) -> String {
        guid.and_then(|guid| self.global_slots.get(&guid)).map_or_else(|| "null".into(), |slot| format!("^{slot}"))
    }

    fn summary(&mut self, summary: &Summary) {
        let kind = match summary.kind {
            Kind::Function(_) => "function",
            Kind::Variable(_) => "variable",
            Kind::Alias(_) => "alias",
        };
        put!(self, "{kind}: (module: ^{}", self.module_slots[summary.module]);
        self.flags(", flags: ", &summary::GLOBAL_FLAGS, summary.flags);
        match &summary.kind {
            Kind::Function(function) => self.function(function),
            Kind::Alias(aliasee) => put!(self, ", aliasee: {}", self.global(*aliasee)),
            Kind::Variable(variable) => {
                let shown = summary::VARIABLE_FLAGS.len() - usize::from(variable.virtual_functions.is_empty());
                self.flags(", varFlags: ", &summary::VARIABLE_FLAGS[..shown], variable.flags);
                self.optional_list(", vTableFuncs: ", &variable.virtual_functions, |printer, &(function, offset)| {
                    put!(printer, "(virtFunc: {}, offset: {offset})", printer.global(Some(function)));
                });
            }
        }
        self.optional_list(", refs: ", &summary.references, |printer, &(access, global)| {
            let access = match access {
                Access::Any => "",
                Access::ReadOnly => "readonly ",
                Access::WriteOnly => "writeonly ",
            };
            put!(printer, "{access}{}", printer.global(Some(global)));
        });
        put!(self, ")");
    }

    fn function(&mut self, function: &Function) {
        put!(self, ", insts: {}", function.instructions);
        if function.flags != 0 {
            self.flags(", funcFlags: ", &summary::FUNCTION_FLAGS, function.flags);
        }
        self.optional_list(", calls: ", &function.calls, |printer, call| {
            put!(printer, "(callee: {}", printer.global(Some(call.callee)));
            if call.hotness != 0 {
                put!(printer, ", hotness: {}", name_of(summary::HOTNESS, call.hotness));
            } else if call.frequency != 0 {
                put!(printer, ", relbf: {}", call.frequency);
            }
            put!(printer, "{})", if call.is_tail { ", tail: 1" } else { "" });
        });
        self.type_uses(function);
        let memory_type = |kind| name_of(summary::ALLOCATION_TYPES, kind);
        self.optional_list(", allocs: ", &function.allocations, |printer, allocation| {
            printer.list("(versions: ", &allocation.versions, |printer, &kind| put!(printer, "{}", memory_type(kind)));
            printer.list(", memProf: ", &allocation.contexts, |printer, (kind, stack)| {
                printer.numbers(&format!("(type: {}, stackIds: ", memory_type(*kind)), stack);
                put!(printer, ")");
            });
            put!(printer, ")");
        });
        self.optional_list(", callsites: ", &function.call_sites, |printer, site| {
            printer.numbers(&format!("(callee: {}, clones: ", printer.global(site.callee)), &site.clones);
            printer.numbers(", stackIds: ", &site.stack);
            put!(printer, ")");
        });
        self.optional_list(", params: ", &function.parameters, |printer, access| {
            put!(printer, "({}", offsets_text(&access.used));
            printer.optional_list(", calls: ", &access.calls, |printer, (callee, offsets)| {
                put!(printer, "(callee: {}, {})", printer.global(Some(*callee)), offsets_text(offsets));
            });
            put!(printer, ")");
        });
    }

    fn type_uses(&mut self, function: &Function) {
        let tests = (!function.type_tests.is_empty()).then_some(None);
        let lists = (0..function.virtual_calls.len()).filter(|&list| !function.virtual_calls[list].is_empty());
        self.optional_list(", typeIdInfo: ", tests.into_iter().chain(lists.map(Some)), |printer, list| match list {
            None => {
                printer.list("typeTests: ", &function.type_tests, |printer, guid| match printer.type_slots.get(guid) {
                    Some(slot) => put!(printer, "^{slot}"),
                    None => put!(printer, "{guid}"),
                })
            }
            Some(list) => {
                let label = format!("{}: ", summary::VIRTUAL_CALL_LISTS[list]);
                printer
                    .list(&label, &function.virtual_calls[list], |printer, call| printer.virtual_call(call, list >= 2));
            }
        });
    }

    fn virtual_call(&mut self, VirtualCall { type_id, offset, arguments }: &VirtualCall, has_arguments: bool) {
        let ty = self.type_slots.get(type_id).map_or_else(|| format!("guid: {type_id}"), |slot| format!("^{slot}"));
        let (open, close) = if has_arguments { ("(", ")") } else { ("", "") };
        put!(self, "{open}vFuncId: ({ty}, offset: {offset})");
        self.optional_list(", args: ", arguments, |printer, argument| put!(printer, "{argument}"));
        put!(self, "{close}");
    }

    fn type_id(&mut self, type_id: &TypeId) {
        put!(self, ", summary: (typeTestRes: (kind: {}", name_of(summary::TYPE_TEST_KINDS, type_id.test_kind));
        for (index, (name, value)) in summary::TYPE_TEST_FIELDS.into_iter().zip(type_id.test).enumerate() {
            if index == 0 || value != 0 {
                put!(self, ", {name}: {value}");
            }
        }
        put!(self, ")");
        self.optional_list(", wpdResolutions: ", &type_id.devirtualizations, |printer, (offset, resolution)| {
            let kind = name_of(summary::DEVIRTUALIZATION_KINDS, resolution.kind);
            put!(printer, "(offset: {offset}, wpdRes: (kind: {kind}");
            if kind == "singleImpl" {
                put!(printer, ", singleImplName: ");
                push_quoted(printer.out, &resolution.implementation);
            }
            printer.optional_list(", resByArg: ", &resolution.by_arguments, |printer, (arguments, by)| {
                let kind = name_of(summary::BY_ARGUMENTS_KINDS, by.kind);
                printer.numbers("args: ", arguments);
                put!(printer, ", byArg: (kind: {kind}");
                if kind.ends_with("RetVal") {
                    put!(printer, ", info: {}", by.info);
                }
                if by.byte != 0 || by.bit != 0 {
                    put!(printer, ", byte: {}, bit: {}", by.byte, by.bit);
                }
                put!(printer, ")");
            });
            put!(printer, "))");
        });
        put!(self, ")");
    }
}
