//! Rules for named metadata, and for the module flags among it.

use crate::nodes::Locations;
use crate::{Check, Context};
use ir_core::module_flags::{self, APPEND, APPEND_UNIQUE, MAX, MIN, REQUIRE};
use ir_core::{HashMap, Md, NodeKind};

fn at(node: Md, result: Check) -> Check {
    result.map_err(|fault| fault.locate(|problem| problem.at_node(node)))
}

impl Context<'_> {
    pub fn named_metadata(self) -> Check {
        let module = self.module;
        for named in &module.named_metadata {
            let name = module.symbols.lossy(named.name);
            ensure_debug!(
                name == "llvm.dbg.cu" || !name.starts_with("llvm.dbg."),
                "`!{name}` is not part of today's debug info"
            );
            named.nodes.iter().try_for_each(|&node| at(node, self.named_entry(&name, node)))?;
        }
        let roots = module.named_metadata.iter().flat_map(|named| named.nodes.iter().copied());
        self.nodes_in_parallel(roots.collect(), Locations::Allowed)?;

        let (flags, mut values) = (module.named_nodes(module_flags::NAME), HashMap::default());
        flags.iter().try_for_each(|&flag| at(flag, self.flag(flag, &mut values)))?;
        for &flag in flags {
            if let &[behavior, _, requirement] = module.metadata.elements(flag)
                && let (Some(REQUIRE), &[key, value]) = (self.int_of(behavior), module.metadata.elements(requirement))
                && values.get(&key) != Some(&value)
            {
                return at(
                    flag,
                    Err(crate::invalid("the flag that this one requires is missing, or has another value")),
                );
            }
        }
        let [platform, version] =
            ["platform", "version"].map(|part| module.flag(&format!("aarch64-elf-pauthabi-{part}")).is_some());
        ensure!(platform == version, "the flags for the pointer authentication ABI's platform and version go together");
        Ok(())
    }

    fn named_entry(self, name: &str, node: Md) -> Check {
        match name {
            "llvm.dbg.cu" => ensure_debug!(
                self.module.metadata.get_as(node, NodeKind::CompileUnit).is_some(),
                "`!{name}` lists only compile units"
            ),
            "llvm.ident" | "llvm.commandline" => {
                ensure!(
                    matches!(self.module.metadata.elements(node), [text] if text.as_string().is_some()),
                    "each entry of `!{name}` holds one string"
                );
            }
            "llvm.errno.tbaa" => self.tbaa_tag(node)?,
            _ => {}
        }
        Ok(())
    }

    fn flag(self, flag: Md, values: &mut HashMap<Md, Md>) -> Check {
        let (module, metadata) = (self.module, &self.module.metadata);
        let &[behavior, key, value] = metadata.elements(flag) else {
            return Err(crate::invalid("a module flag is a behavior, a name and a value"));
        };
        let Some((behavior, name)) =
            self.int_of(behavior).filter(|behavior| (1..=MIN).contains(behavior)).zip(key.as_string())
        else {
            return Err(crate::invalid("a module flag starts with a behavior from 1 to 8, and a string"));
        };
        let (name, number) =
            (module.symbols.lossy(name), value.as_const().and_then(|value| module.const_as_big_int(value, true)));
        let suits_behavior = match behavior {
            MIN => number.as_ref().is_some_and(|number| number.sign() != num_bigint::Sign::Minus),
            MAX => number.is_some(),
            REQUIRE => matches!(metadata.elements(value), [key, _] if key.as_string().is_some()),
            APPEND | APPEND_UNIQUE => value.node_index().is_some(),
            _ => true,
        };
        ensure!(suits_behavior, "the value of the flag \"{name}\" does not suit its behavior");
        ensure!(behavior == REQUIRE || values.insert(key, value).is_none(), "the flag \"{name}\" is given twice");
        match &*name {
            "wchar_size" | "SemanticInterposition" => ensure!(number.is_some(), "the flag \"{name}\" takes an integer"),
            "Linker Options" => ensure!(
                !module.named_nodes("llvm.linker.options").is_empty(),
                "the flag \"{name}\" has become `!llvm.linker.options`"
            ),
            "CG Profile" => {
                let is_function = |md: Md| {
                    md.is_null()
                        || md
                            .as_const()
                            .and_then(|function| self.without_casts(function).as_global())
                            .is_some_and(|id| module[id].as_function().is_some())
                };
                let is_edge = |&edge: &Md| matches!(*metadata.elements(edge), [from, to, count] if is_function(from) && is_function(to) && self.int_of(count).is_some());
                ensure!(
                    metadata.elements(value).iter().all(is_edge),
                    "each entry of \"{name}\" is two functions and a count"
                );
            }
            _ => {}
        }
        Ok(())
    }
}
