//! Decides which module's comdat and which module's definition stands for each name.

use crate::Source;
use crate::types::{Names, TypeMap};
use ir_core::{
    Comdat, ComdatId, Diagnostic, Global, GlobalId, GlobalKind, HashMap, HashSet, Intrinsic, Linkage, Module,
    SelectionKind, Symbol, UnnamedAddr, Visibility,
};

/// What becomes of one global of a source.
#[derive(Clone, Copy, Debug)]
pub struct Fate {
    /// What its uses refer to.
    pub id: GlobalId,
    /// Where its own contents go, if anywhere: to `id`, or to a private copy for the sake of an alias of it.
    pub home: Option<GlobalId>,
    /// Whether another module's comdat has displaced its definition.
    pub is_displaced: bool,
}

/// A global of one source.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Origin {
    source: usize,
    id: GlobalId,
}

/// How strong a claim a global has to its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    WeakDeclaration,
    Declaration,
    AvailableExternally,
    LinkOnce,
    Weak,
    Common,
    Strong,
}

/// A name that is seen outside its module.
struct Shared {
    winner: Origin,
    claim: Claim,
    others: Vec<Origin>,
}

/// The outcome of resolution.
pub struct Resolution {
    /// By source, and then by global.
    pub fates: Vec<Vec<Option<Fate>>>,
    roots: HashSet<GlobalId>,
    internalized: Vec<GlobalId>,
}

fn size(module: &Module, id: GlobalId) -> u64 {
    module.layout(module[id].value_type).map_or(0, |layout| layout.size)
}

/// The comdat of a global, or for an alias that of what it points into.
fn comdat_of(module: &Module, id: GlobalId) -> Option<Comdat> {
    let object = if matches!(module[id].kind, GlobalKind::Alias(_)) { module.base_object(id.into())? } else { id };
    Some(module.comdats[module[object].comdat?.0 as usize])
}

/// For the name of each comdat, the source that supplies it.
fn choose_comdats(sources: &[Source]) -> Result<HashMap<&[u8], (usize, SelectionKind)>, Diagnostic> {
    use SelectionKind::{Any, ExactMatch, Largest, SameSize};
    let mut chosen = HashMap::default();
    for (index, Source { module, .. }) in sources.iter().enumerate() {
        for comdat in module.in_numbering_order().filter_map(|id| comdat_of(module, id)) {
            let name = &module.symbols[comdat.name];
            let (first, selection) = chosen.entry(name).or_insert((index, comdat.selection));
            if *first == index || (*selection, comdat.selection) == (Any, Any) {
                continue;
            }
            let pair = [&sources[*first], &sources[index]];
            let conflict = |what: &str| {
                let name = ir_core::spelling::name_text('$', name);
                Diagnostic::new(format!("the comdat {name} {what} in {} and in {}", pair[0].name, pair[1].name))
            };
            let leaders =
                pair.map(|Source { module, .. }| Some((module, module.base_object(module.find_global(name)?.into())?)));
            let [old_size, new_size] = leaders.map(|leader| leader.map(|(module, id)| size(module, id)));
            let contents = |leader: Option<(&Module, GlobalId)>| {
                leader.map(|(module, id)| crate::globals::fingerprint(module, id))
            };
            match (*selection, comdat.selection) {
                (Any | Largest, Any | Largest) => {
                    (*first, *selection) = (if new_size > old_size { index } else { *first }, Largest)
                }
                (old, new) if old != new => return Err(conflict("has different selection kinds")),
                (SameSize | ExactMatch, _) if old_size != new_size => return Err(conflict("has different sizes")),
                (ExactMatch, _) if contents(leaders[0]) != contents(leaders[1]) => {
                    return Err(conflict("has different contents"));
                }
                _ => {}
            }
        }
    }
    Ok(chosen)
}

fn claim_of(global: &Global, is_displaced: bool) -> Claim {
    match global.linkage {
        Linkage::ExternWeak => Claim::WeakDeclaration,
        _ if is_displaced || global.is_declaration() => Claim::Declaration,
        Linkage::AvailableExternally => Claim::AvailableExternally,
        Linkage::LinkOnce | Linkage::LinkOnceOdr => Claim::LinkOnce,
        Linkage::Weak | Linkage::WeakOdr => Claim::Weak,
        Linkage::Common => Claim::Common,
        _ => Claim::Strong,
    }
}

/// The name of a global in the result, before locals are kept apart. An intrinsic's spells its types, which may have
/// been renamed.
fn name_in(into: &Module, from: &Module, id: GlobalId, types: &TypeMap) -> Symbol {
    let respelt = from[id].as_function().and_then(|_| Intrinsic::lookup(from.name(id))).and_then(|intrinsic| {
        let overloads = intrinsic.overloads(into, types[from[id].value_type.index()]).ok()?;
        (!Intrinsic::needs_number(into, &overloads)).then(|| intrinsic.mangled_name(into, &overloads))
    });
    into.symbols.intern(respelt.as_deref().unwrap_or(from.name(id)))
}

impl Shared {
    fn contest(&mut self, sources: &[Source], new: Origin, claim: Claim) -> Result<(), Diagnostic> {
        let [(old_source, old), (new_source, global)] =
            [self.winner, new].map(|at| (&sources[at.source], &sources[at.source].module[at.id]));
        let conflict = |what: &str| {
            let name = new_source.module.global_text(new.id);
            Diagnostic::new(format!("{name} {what} both {} and {}", old_source.name, new_source.name))
        };
        let (is_defined, was_defined) = (claim > Claim::AvailableExternally, self.claim > Claim::AvailableExternally);
        let wins = match (old.linkage == Linkage::Appending, global.linkage == Linkage::Appending) {
            (true, true) => false,
            (true, false) | (false, true) if is_defined && was_defined => {
                return Err(conflict("must have appending linkage in"));
            }
            _ if is_defined && new_source.overrides => true,
            _ if was_defined && new_source.only_needed && !old_source.only_needed => false,
            _ if (self.claim, claim) == (Claim::Strong, Claim::Strong) && new_source.only_needed => false,
            _ if (self.claim, claim) == (Claim::Strong, Claim::Strong) => return Err(conflict("is defined in")),
            _ if (self.claim, claim) == (Claim::Common, Claim::Common) => {
                size(&new_source.module, new.id) > size(&old_source.module, self.winner.id)
            }
            _ => claim > self.claim,
        };
        self.others.push(if wins { std::mem::replace(&mut self.winner, new) } else { new });
        self.claim = if wins { claim } else { self.claim };
        Ok(())
    }

    /// Makes `global` promise only what all modules do.
    fn reconcile(&self, sources: &[Source], global: &mut Global) {
        for other in self.others.iter().map(|at| &sources[at.source].module[at.id]) {
            let restriction = |visibility| {
                [Visibility::Default, Visibility::Protected, Visibility::Hidden]
                    .iter()
                    .position(|&own| own == visibility)
            };
            let freedom = |address| {
                [UnnamedAddr::None, UnnamedAddr::Local, UnnamedAddr::Global].iter().position(|&own| own == address)
            };
            global.visibility = std::cmp::max_by_key(global.visibility, other.visibility, |&own| restriction(own));
            global.unnamed_addr = std::cmp::min_by_key(global.unnamed_addr, other.unnamed_addr, |&own| freedom(own));
            if (global.linkage, other.linkage) == (Linkage::Common, Linkage::Common) {
                global.align = global.align.max(other.align);
            }
            if let Some((own, theirs)) =
                global.as_variable_mut().zip(other.as_variable()).filter(|_| self.claim <= Claim::Declaration)
            {
                own.is_constant &= theirs.is_constant;
            }
        }
    }
}

/// A global of the same kind and options as `old`, with nothing in it yet.
fn outline(into: &Module, from: &Module, old: &Global, types: &TypeMap) -> Global {
    let kind = match &old.kind {
        GlobalKind::Variable(variable) => {
            GlobalKind::Variable(ir_core::Variable { is_constant: variable.is_constant, ..Default::default() })
        }
        GlobalKind::Function(_) => GlobalKind::Function(Default::default()),
        other => other.clone(),
    };
    let [section, partition] = [old.section, old.partition].map(|name| into.symbols.intern(&from.symbols[name]));
    let (ty, value_type) = (types[old.ty.index()], types[old.value_type.index()]);
    Global {
        name: Symbol::EMPTY,
        ty,
        value_type,
        section,
        partition,
        comdat: None,
        attachments: Vec::new(),
        position: None,
        kind,
        ..*old
    }
}

impl Resolution {
    /// Resolves all names, and adds an outline of each global to `into`.
    pub fn new(into: &mut Module, sources: &[Source], types: &[TypeMap]) -> Result<Self, Diagnostic> {
        let comdats = choose_comdats(sources)?;
        let is_displaced = |Origin { source, id }| {
            let module = &sources[source].module;
            comdat_of(module, id).map(|comdat| comdats[&module.symbols[comdat.name]]).is_some_and(
                |(chosen, selection)| {
                    chosen != source && selection != SelectionKind::NoDeduplicate && !sources[source].overrides
                },
            )
        };
        let origins = sources
            .iter()
            .enumerate()
            .flat_map(|(source, own)| own.module.in_numbering_order().map(move |id| Origin { source, id }));
        let origins: Vec<(Origin, Symbol)> =
            origins.map(|at| (at, name_in(into, &sources[at.source].module, at.id, &types[at.source]))).collect();
        let is_shared =
            |at: Origin, name: Symbol| !name.is_empty() && !sources[at.source].module[at.id].linkage.is_local();
        let (mut shared, mut names) = (HashMap::<Symbol, Shared>::default(), Names::default());
        for &(at, name) in origins.iter().filter(|&&(at, name)| is_shared(at, name)) {
            let claim = claim_of(&sources[at.source].module[at.id], is_displaced(at));
            match shared.get_mut(&name) {
                Some(entry) => entry.contest(sources, at, claim)?,
                None => _ = shared.insert(names.claim(into, name), Shared { winner: at, claim, others: Vec::new() }),
            }
        }

        let fates = sources.iter().map(|source| vec![None; source.module.global_limit()]).collect();
        let mut resolution = Self { fates, roots: HashSet::default(), internalized: Vec::new() };
        let mut comdat_ids = HashMap::default();
        for &(at, name) in &origins {
            let entry = shared.get(&name).filter(|_| is_shared(at, name));
            if entry.is_some_and(|entry| entry.winner != at) {
                continue;
            }
            let (source, is_out) = (&sources[at.source], is_displaced(at));
            let (old, is_declared) = (&source.module[at.id], is_out && entry.is_some());
            let mut global = outline(into, &source.module, old, &types[at.source]);
            global.name = if entry.is_some() { name } else { names.claim(into, name) };
            if is_declared {
                crate::globals::make_declaration(into, &mut global);
            }
            entry.into_iter().for_each(|entry| entry.reconcile(sources, &mut global));
            global.comdat = old.comdat.filter(|_| !is_out).map(|own| {
                let name = &source.module.symbols[source.module.comdats[own.0 as usize].name];
                *comdat_ids.entry(name).or_insert_with(|| {
                    into.comdats.push(Comdat { name: into.symbols.intern(name), selection: comdats[name].1 });
                    ComdatId(into.comdats.len() as u32 - 1)
                })
            });
            let is_defined = !old.is_declaration() && !is_declared;
            let id = into.add_global(global);
            if old.linkage == Linkage::Appending || (is_defined && !old.linkage.is_discardable() && !source.only_needed)
            {
                resolution.roots.insert(id);
            }
            if source.internalize
                && is_defined
                && !matches!(old.linkage, Linkage::Appending | Linkage::AvailableExternally)
            {
                resolution.internalized.push(id);
            }
            resolution.fates[at.source][at.id.index()] =
                Some(Fate { id, home: (!is_declared).then_some(id), is_displaced: is_out });
            for &other in entry.into_iter().flat_map(|entry| &entry.others) {
                let home = (sources[other.source].module[other.id].linkage == Linkage::Appending).then_some(id);
                resolution.fates[other.source][other.id.index()] =
                    Some(Fate { id, home, is_displaced: is_displaced(other) });
            }
        }
        resolution.keep_aliased(into, sources, types, &mut names);
        Ok(resolution)
    }

    /// An alias names the very definition that it was written beside, even if another has won that one's name.
    fn keep_aliased(&mut self, into: &mut Module, sources: &[Source], types: &[TypeMap], names: &mut Names) {
        for ((Source { module, .. }, fates), types) in sources.iter().zip(&mut self.fates).zip(types) {
            let is_kept = |id: &&GlobalId| fates[id.index()].is_some_and(|fate| fate.home.is_some());
            let mut pending: Vec<GlobalId> =
                module.aliases.iter().chain(&module.ifuncs).filter(is_kept).copied().collect();
            while let Some(alias) = pending.pop() {
                let (GlobalKind::Alias(target) | GlobalKind::IFunc(target)) = module[alias].kind else { continue };
                ir_analysis::visit_globals(module, target, &mut HashSet::default(), &mut |id, _| {
                    let Some(fate) =
                        fates[id.index()].as_mut().filter(|fate| fate.home.is_none() && !module[id].is_declaration())
                    else {
                        return;
                    };
                    let mut copy = outline(into, module, &module[id], types);
                    copy.name = names.claim(into, into.symbols.intern(module.name(id)));
                    crate::globals::make_local(&mut copy, Linkage::Private);
                    fate.home = Some(into.add_global(copy));
                    pending.push(id);
                });
            }
        }
    }

    /// Drops what nothing needs, and internalizes.
    pub fn finish(self, module: &mut Module) {
        let is_live = ir_analysis::reachable_globals(module, |id| self.roots.contains(&id));
        module.retain_globals(|id| is_live[id.index()]);
        let (mut used, mut seen) = (HashSet::default(), HashSet::default());
        for list in module.find_global("llvm.used").into_iter().flat_map(|id| module[id].constants()) {
            ir_analysis::visit_globals(module, list, &mut seen, &mut |id, _| _ = used.insert(id));
        }
        for id in self.internalized.into_iter().filter(|id| !used.contains(id)) {
            if !module[id].linkage.is_local() {
                crate::globals::make_local(&mut module[id], Linkage::Internal);
            }
        }
    }
}
