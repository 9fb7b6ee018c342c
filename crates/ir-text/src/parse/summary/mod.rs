//! Summary entries (`^0 = ...`): each is parsed into a tree, and then given its meaning.

mod tree;

use ir_core::summary::{
    self, Access, Allocation, ByArguments, Call, CallSite, Devirtualization, FlagField, Function, Guid, Index, Kind,
    ModulePath, Offsets, ParameterAccess, Summary, TypeId, Variable, VirtualCall,
};
use ir_core::{Diagnostic, HashMap, Module};

use super::Result;
use super::cursor::Cursor;
use tree::{Item, SummaryEntry, Tree};

/// What an entry's number stands for.
#[derive(Clone, Copy)]
enum Slot {
    Module(usize),
    Global(Guid),
    TypeId(Guid),
    Other,
}

struct Builder {
    slots: HashMap<u32, Slot>,
}

/// Gives the module the index that `items` describe, if there are any. Globals given by name must be its own.
pub fn read(module: &mut Module, text: &[u8], items: &[super::Item]) -> Result<()> {
    let entries = items.iter().map(|item| {
        let mut cursor = Cursor::new(text, item.start);
        let entry = tree::entry(&mut cursor)?;
        if cursor.offset() == item.end { Ok(entry) } else { Err(cursor.expected("the end of the summary entry")) }
    });
    if !items.is_empty() {
        module.summary = Some(Box::new(build(module, &entries.collect::<Result<Vec<_>>>()?)?));
    }
    Ok(())
}

fn build(module: &Module, entries: &[SummaryEntry]) -> Result<Index> {
    let (mut index, mut builder) = (Index::default(), Builder { slots: HashMap::default() });
    // Entries refer to later ones, so all are declared first.
    for SummaryEntry { number, item } in entries {
        if builder.slots.insert(*number, declare(module, item, &mut index)?).is_some() {
            return Err(item.error(format!("there are two summary entries numbered ^{number}")));
        }
    }
    for SummaryEntry { number, item } in entries {
        match (item.key, builder.slots[number]) {
            (_, Slot::Global(guid)) => {
                let fields = item.fields(&["name", "guid", "summaries"])?;
                let global = index.globals.entry(guid).or_default();
                for mut summary in fields.list("summaries", |item| builder.summary(item))? {
                    if summary::is_local(summary.flags) && !global.name.is_empty() {
                        summary.original_name = summary::guid(&global.name);
                    }
                    global.summaries.push(summary);
                }
            }
            ("typeidCompatibleVTable", _) => {
                let fields = item.fields(&["name", "summary"])?;
                let tables = fields.list("summary", |item| {
                    let fields = item.fields(&["offset", ""])?;
                    Ok((fields.required("offset")?.number()?, builder.global(fields.required("")?)?))
                })?;
                index.compatible_vtables.insert(fields.required("name")?.string()?.to_vec(), tables);
            }
            _ => {}
        }
    }
    Ok(index)
}

fn declare(module: &Module, item: &Item, index: &mut Index) -> Result<Slot> {
    match item.key {
        "module" => {
            let fields = item.fields(&["path", "hash"])?;
            let words = fields.list("hash", |word| word.below(1 << 32).map(|word| word as u32))?;
            let hash = words.try_into().map_err(|_| item.error("a module's hash is five numbers"))?;
            index.modules.push(ModulePath { path: fields.required("path")?.string()?.to_vec(), hash });
            return Ok(Slot::Module(index.modules.len() - 1));
        }
        "gv" => {
            let fields = item.fields(&["name", "guid", "summaries"])?;
            let (guid, name) = match fields.optional("name") {
                None => (fields.required("guid")?.number()?, &[][..]),
                Some(item) => {
                    let name = item.string()?;
                    let global = module.find_global(name);
                    let global = global.ok_or_else(|| item.error("the module has no global of this name"))?;
                    (summary::global_guid(name, module[global].linkage.is_local(), &module.source_filename), name)
                }
            };
            index.globals.entry(guid).or_default().name = name.to_vec();
            return Ok(Slot::Global(guid));
        }
        "typeid" => {
            let fields = item.fields(&["name", "summary"])?;
            let name = fields.required("name")?.string()?;
            index.type_ids.insert(name.to_vec(), type_id(fields.required("summary")?)?);
            return Ok(Slot::TypeId(summary::guid(name)));
        }
        "typeidCompatibleVTable" => {
            return Ok(Slot::TypeId(summary::guid(item.fields(&["name", "summary"])?.required("name")?.string()?)));
        }
        "flags" => index.flags = item.number()?,
        "blockcount" => index.block_count = item.number()?,
        _ => {
            let help = "a summary entry is a module, gv, typeid, typeidCompatibleVTable, flags or blockcount";
            return Err(item.error("this is no kind of summary entry").with_help(help));
        }
    }
    Ok(Slot::Other)
}

fn flags(item: Option<&Item>, table: &[FlagField]) -> Result<u64> {
    let Some(item) = item else { return Ok(0) };
    let fields = item.fields(&table.iter().map(|field| field.name).collect::<Vec<_>>())?;
    table.iter().try_fold(0, |flags, field| {
        let value = match fields.optional(field.name) {
            None => 0,
            Some(item) if field.values.is_empty() => item.below(1 << field.width)?,
            Some(item) => item.one_of(field.values)?,
        };
        Ok(flags | value << field.shift)
    })
}

fn offsets(parameter: &Item, range: &Item) -> Result<Offsets> {
    match range.tree {
        Tree::Range(start, last) => Ok(Offsets { parameter: parameter.number()?, start, end: last.wrapping_add(1) }),
        _ => Err(range.error("expected a range such as [0, 7]")),
    }
}

fn type_id(item: &Item) -> Result<TypeId> {
    let fields = item.fields(&["typeTestRes", "wpdResolutions"])?;
    let test = fields.required("typeTestRes")?.fields(&[&["kind"], &summary::TYPE_TEST_FIELDS[..]].concat())?;
    let mut type_id =
        TypeId { test_kind: test.required("kind")?.one_of(summary::TYPE_TEST_KINDS)?, ..TypeId::default() };
    for (value, name) in type_id.test.iter_mut().zip(summary::TYPE_TEST_FIELDS) {
        *value = test.number_or_zero(name)?;
    }
    type_id.devirtualizations.extend(fields.list("wpdResolutions", |item| {
        let fields = item.fields(&["offset", "wpdRes"])?;
        Ok((fields.required("offset")?.number()?, devirtualization(fields.required("wpdRes")?)?))
    })?);
    Ok(type_id)
}

fn devirtualization(item: &Item) -> Result<Devirtualization> {
    let fields = item.fields(&["kind", "singleImplName", "resByArg"])?;
    let mut result = Devirtualization {
        kind: fields.required("kind")?.one_of(summary::DEVIRTUALIZATION_KINDS)?,
        implementation: fields.optional("singleImplName").map_or(Ok(&[][..]), Item::string)?.to_vec(),
        ..Devirtualization::default()
    };
    for pair in fields.optional("resByArg").map_or(Ok(&[][..]), Item::items)?.chunks(2) {
        let [arguments @ Item { key: "args", .. }, by @ Item { key: "byArg", .. }] = pair else {
            return Err(pair[0].error("expected `args: (...), byArg: (...)`"));
        };
        let fields = by.fields(&["kind", "info", "byte", "bit"])?;
        let by = ByArguments {
            kind: fields.required("kind")?.one_of(summary::BY_ARGUMENTS_KINDS)?,
            info: fields.number_or_zero("info")?,
            byte: fields.number_or_zero("byte")?,
            bit: fields.number_or_zero("bit")?,
        };
        result.by_arguments.insert(arguments.items()?.iter().map(Item::number).collect::<Result<_>>()?, by);
    }
    Ok(result)
}

impl Builder {
    fn slot(&self, item: &Item) -> Option<Slot> {
        if let Tree::Reference(_, number) = item.tree { self.slots.get(&number).copied() } else { None }
    }

    fn wrong_slot(item: &Item, kind: &str) -> Diagnostic {
        item.error(format!("expected the number of a `{kind}` entry, such as ^1"))
    }

    fn global(&self, item: &Item) -> Result<Guid> {
        if let Some(Slot::Global(guid)) = self.slot(item) { Ok(guid) } else { Err(Self::wrong_slot(item, "gv")) }
    }

    fn global_or_null(&self, item: &Item) -> Result<Option<Guid>> {
        if matches!(item.tree, Tree::Word("null")) { Ok(None) } else { self.global(item).map(Some) }
    }

    fn type_guid(&self, item: &Item) -> Result<Guid> {
        match self.slot(item) {
            Some(Slot::TypeId(guid)) => Ok(guid),
            _ => item.number().map_err(|_| Self::wrong_slot(item, "typeid")),
        }
    }

    fn summary(&self, item: &Item) -> Result<Summary> {
        let own: &[&str] = match item.key {
            "function" => &["insts", "funcFlags", "calls", "typeIdInfo", "allocs", "callsites", "params", "refs"],
            "variable" => &["varFlags", "vTableFuncs", "refs"],
            "alias" => &["aliasee"],
            _ => return Err(item.error("expected `function:`, `variable:` or `alias:`")),
        };
        let fields = item.fields(&[&["module", "flags"], own].concat())?;
        let Some(Slot::Module(module)) = self.slot(fields.required("module")?) else {
            return Err(Self::wrong_slot(fields.required("module")?, "module"));
        };
        let mut references = fields.list("refs", |item| {
            let access = if let Tree::Reference(access, _) = item.tree { access } else { Access::Any };
            Ok((access, self.global(item)?))
        })?;
        references.sort_by_key(|&(access, _)| access);
        let kind = match item.key {
            "alias" => Kind::Alias(self.global_or_null(fields.required("aliasee")?)?),
            "variable" => Kind::Variable(Variable {
                flags: flags(fields.optional("varFlags"), &summary::VARIABLE_FLAGS)?,
                virtual_functions: fields.list("vTableFuncs", |item| {
                    let fields = item.fields(&["virtFunc", "offset"])?;
                    Ok((self.global(fields.required("virtFunc")?)?, fields.required("offset")?.number()?))
                })?,
            }),
            _ => {
                let mut function = Function {
                    instructions: fields.required("insts")?.number()?,
                    flags: flags(fields.optional("funcFlags"), &summary::FUNCTION_FLAGS)?,
                    calls: fields.list("calls", |item| self.call(item))?,
                    parameters: fields.list("params", |item| self.parameter(item))?,
                    allocations: fields.list("allocs", allocation)?,
                    call_sites: fields.list("callsites", |item| self.call_site(item))?,
                    ..Function::default()
                };
                if let Some(uses) = fields.optional("typeIdInfo") {
                    self.type_uses(uses, &mut function)?;
                }
                Kind::Function(Box::new(function))
            }
        };
        let flags = flags(Some(fields.required("flags")?), &summary::GLOBAL_FLAGS)?;
        Ok(Summary { module, flags, original_name: 0, references, kind })
    }

    fn call(&self, item: &Item) -> Result<Call> {
        let fields = item.fields(&["callee", "hotness", "relbf", "tail"])?;
        Ok(Call {
            callee: self.global(fields.required("callee")?)?,
            hotness: fields.optional("hotness").map_or(Ok(0), |item| item.one_of(summary::HOTNESS))?,
            frequency: fields.number_or_zero("relbf")?,
            is_tail: fields.number_or_zero("tail")? != 0,
        })
    }

    fn parameter(&self, item: &Item) -> Result<ParameterAccess> {
        let fields = item.fields(&["param", "offset", "calls"])?;
        let calls = fields.list("calls", |item| {
            let fields = item.fields(&["callee", "param", "offset"])?;
            Ok((
                self.global(fields.required("callee")?)?,
                offsets(fields.required("param")?, fields.required("offset")?)?,
            ))
        })?;
        Ok(ParameterAccess { used: offsets(fields.required("param")?, fields.required("offset")?)?, calls })
    }

    fn call_site(&self, item: &Item) -> Result<CallSite> {
        let fields = item.fields(&["callee", "clones", "stackIds"])?;
        Ok(CallSite {
            callee: self.global_or_null(fields.required("callee")?)?,
            clones: fields.list("clones", Item::number)?,
            stack: fields.list("stackIds", Item::number)?,
        })
    }

    fn type_uses(&self, item: &Item, function: &mut Function) -> Result<()> {
        let fields = item.fields(&[&["typeTests"], &summary::VIRTUAL_CALL_LISTS[..]].concat())?;
        function.type_tests = fields.list("typeTests", |item| self.type_guid(item))?;
        for (list, name) in summary::VIRTUAL_CALL_LISTS.into_iter().enumerate() {
            function.virtual_calls[list] = fields.list(name, |item| {
                if list < 2 {
                    return self.virtual_call(item, Vec::new());
                }
                let fields = item.fields(&["vFuncId", "args"])?;
                self.virtual_call(fields.required("vFuncId")?, fields.list("args", Item::number)?)
            })?;
        }
        Ok(())
    }

    fn virtual_call(&self, item: &Item, arguments: Vec<u64>) -> Result<VirtualCall> {
        let fields = item.fields(&["", "guid", "offset"])?;
        let type_id = self.type_guid(fields.optional("").map_or_else(|| fields.required("guid"), Ok)?)?;
        Ok(VirtualCall { type_id, offset: fields.required("offset")?.number()?, arguments })
    }
}

fn allocation(item: &Item) -> Result<Allocation> {
    let fields = item.fields(&["versions", "memProf"])?;
    let contexts = fields.list("memProf", |item| {
        let fields = item.fields(&["type", "stackIds"])?;
        Ok((fields.required("type")?.one_of(summary::ALLOCATION_TYPES)?, fields.list("stackIds", Item::number)?))
    })?;
    Ok(Allocation { versions: fields.list("versions", |item| item.one_of(summary::ALLOCATION_TYPES))?, contexts })
}
