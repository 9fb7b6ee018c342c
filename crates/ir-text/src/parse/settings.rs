//! Module-wide items: the target, the source file's name, module assembly and comdats.

use super::cursor::{Cursor, error_at};
use super::{Item, Names, Parser, Result, Stage};
use ir_core::{ChooseLayout, Comdat, ComdatId, DataLayout, Module, SelectionKind};

fn assigned_string(cursor: &mut Cursor<'_>) -> Result<Vec<u8>> {
    cursor.expect(b'=')?;
    Ok(cursor.string()?.into_owned())
}

pub fn read_settings(
    module: &mut Module,
    names: &mut Names<'_>,
    items: &[Item],
    choose: Option<ChooseLayout>,
) -> Result<()> {
    let (mut source_filename, mut triple, mut asm, mut layout) = (None, Vec::new(), Vec::new(), (0, Vec::new()));
    let mut parser = Parser::new(module, names, Stage::Heads);
    for item in items {
        parser.item(item, |p| {
            if p.eat_word("source_filename") {
                source_filename = Some(assigned_string(p)?);
            } else if p.eat_word("module") {
                p.expect_word("asm")?;
                asm.extend_from_slice(&p.string()?);
                asm.extend(asm.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
            } else if p.eat_word("deplibs") {
                p.expect(b'=')?;
                p.expect(b'[')?;
                p.list(b']', |p| p.string().map(drop))?;
            } else if !p.eat_word("target") {
                return Err(p.expected("a definition or declaration"));
            } else if p.eat_word("triple") {
                triple = assigned_string(p)?;
            } else if p.eat_word("datalayout") {
                layout = (item.start, assigned_string(p)?);
            } else {
                return Err(p.expected("`triple` or `datalayout`"));
            }
            Ok(())
        })?;
    }
    let written = String::from_utf8_lossy(&layout.1);
    let chosen = choose.and_then(|choose| choose(&String::from_utf8_lossy(&triple), &written));
    let parsed = DataLayout::parse(chosen.as_deref().unwrap_or(&written));
    module.set_data_layout(parsed.map_err(|why| error_at(layout.0, why))?);
    names.may_be_ancient = source_filename.is_none();
    if let Some(name) = source_filename {
        module.source_filename = name;
    }
    (module.triple, module.inline_asm) = (triple, asm);
    Ok(())
}

pub fn read_comdats(module: &mut Module, names: &mut Names<'_>, items: &[Item]) -> Result<()> {
    let mut parser = Parser::new(module, names, Stage::Heads);
    let comdats = items.iter().map(|item| {
        parser.item(item, |p| {
            let name = p.name()?;
            p.expect(b'=')?;
            p.expect_word("comdat")?;
            let old = |word: &[u8]| (word == b"noduplicates").then_some(SelectionKind::NoDeduplicate);
            let lookup = |word: &[u8]| SelectionKind::from_keyword(word).or_else(|| old(word));
            Ok((item.start, name, p.expect_keyword("a selection kind, such as `any`", lookup)?))
        })
    });
    for (at, name, selection) in comdats.collect::<Result<Vec<_>>>()? {
        let id = ComdatId(module.comdats.len() as u32);
        module.comdats.push(Comdat { name: module.symbols.intern(name.text()), selection });
        if names.comdats.insert(name.clone(), id).is_some() {
            return Err(error_at(at, format!("the comdat `{}` is defined twice", name.shown('$'))));
        }
    }
    Ok(())
}
