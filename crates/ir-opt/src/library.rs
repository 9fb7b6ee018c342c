//! What is known of the C library's functions by their names.

use crate::function::Func;
use ir_core::{AttrKind, Attribute, Call, GlobalId, MemoryEffects, MemoryLocation, ModRef, Module, Type};

/// What a function does to memory other than through its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Nothing,
    Errno,
    /// The heap's own state, and `errno` if it fails.
    Allocate,
    Free,
    Anything,
}

/// Names, a signature and a reach. A signature is the result and then the parameters: `v` void, `i` int, `z` size_t,
/// `d` double, `f` float, `n` a new pointer, `p` a pointer; and for pointers that are not kept, `r` one that is read,
/// `w` one that is written and `x` one that is both. `R` and `W` are read or written, and may be returned.
const FUNCTIONS: &[(&[&str], &str, Reach)] = &[
    (&["strlen"], "zr", Reach::Nothing),
    (&["strcmp"], "irr", Reach::Nothing),
    (&["strncmp", "memcmp", "bcmp"], "irrz", Reach::Nothing),
    (&["strspn", "strcspn"], "zrr", Reach::Nothing),
    (&["strchr", "strrchr"], "pRi", Reach::Nothing),
    (&["strstr", "strpbrk"], "pRr", Reach::Nothing),
    (&["memchr"], "pRiz", Reach::Nothing),
    (&["strcpy"], "pWr", Reach::Nothing),
    (&["strncpy", "memcpy", "memmove"], "pWrz", Reach::Nothing),
    (&["memset"], "pWiz", Reach::Nothing),
    (&["abs"], "ii", Reach::Nothing),
    (&["labs", "llabs"], "zz", Reach::Nothing),
    (&["fabs", "floor", "ceil", "trunc", "round"], "dd", Reach::Nothing),
    (&["fabsf", "floorf", "ceilf", "truncf", "roundf"], "ff", Reach::Nothing),
    (&["sqrt", "sin", "cos", "tan", "exp", "log", "log2", "log10", "atan"], "dd", Reach::Errno),
    (&["sqrtf", "sinf", "cosf", "expf", "logf"], "ff", Reach::Errno),
    (&["pow", "fmod", "atan2"], "ddd", Reach::Errno),
    (&["malloc"], "nz", Reach::Allocate),
    (&["calloc"], "nzz", Reach::Allocate),
    (&["free"], "vx", Reach::Free),
    (&["puts"], "ir", Reach::Anything),
];

fn find(module: &Module, id: GlobalId) -> Option<(&'static str, &'static str, Reach)> {
    let (name, global) = (module.name(id), &module[id]);
    let (name, letters, reach) = FUNCTIONS.iter().find_map(|&(names, letters, reach)| {
        Some((*names.iter().find(|own| own.as_bytes() == name)?, letters, reach))
    })?;
    let signature =
        module.types.as_function(global.value_type).filter(|own| !own.variadic && global.is_declaration())?;
    let ty = |letter| match letter {
        b'v' => Type::VOID,
        b'i' => Type::I32,
        b'z' => module.types.int(module.data_layout().index_bits(0)),
        b'd' => Type::DOUBLE,
        b'f' => Type::FLOAT,
        _ => Type::PTR,
    };
    let is_builtin = !module.attrs.has(module.attrs.function(global.as_function()?.attrs), AttrKind::NoBuiltin);
    (is_builtin && letters.bytes().map(ty).eq([signature.result].iter().chain(signature.params).copied()))
        .then_some((name, letters, reach))
}

/// Whether a function was compiled not to take `name` for the library's.
pub fn is_disabled(module: &Module, attrs: ir_core::AttrSet, name: &str) -> bool {
    ["no-builtins", &format!("no-builtin-{name}")].iter().any(|key| module.string_attr(attrs, key).is_some())
}

/// The name of the library function that `call` calls, if it is known.
pub fn callee_name(f: &Func, call: &Call<'_>) -> Option<&'static str> {
    let id = call
        .callee
        .as_global()
        .filter(|&id| f.module[id].is_declaration() && f.module[id].value_type == call.signature)?;
    let (name, ..) = find(f.module, id)?;
    (!f.call_has(call, AttrKind::NoBuiltin) && !is_disabled(f.module, f.own_attrs(), name)).then_some(name)
}

/// Gives the declarations of known functions their attributes: LLVM's `inferattrs`.
pub fn annotate(module: &mut Module) {
    for id in module.functions.clone() {
        let Some(((name, letters, reach), function)) = find(module, id).zip(module[id].as_function()) else { continue };
        let (attrs, list) = (&module.attrs, function.attrs);
        if is_disabled(module, attrs.function(list), name) {
            continue;
        }
        // What the declaration says already stands.
        let with = |set, added: &[Attribute]| module.attr_set(&[added, attrs.iter(set)].concat());
        let parameters = &letters.as_bytes()[1..];
        let has = |letters: &[u8]| u64::from(parameters.iter().any(|letter| letters.contains(letter)));
        let through_arguments = ModRef::from_code(has(b"rRx") | has(b"wWx") << 1).unwrap_or(ModRef::ReadWrite);
        let memory = MemoryEffects::all(ModRef::None).with(MemoryLocation::Argument, through_arguments);
        let heap = memory.with(MemoryLocation::Inaccessible, ModRef::ReadWrite);
        let memory = match reach {
            Reach::Errno => memory.with(MemoryLocation::Errno, ModRef::Write),
            Reach::Free => heap,
            Reach::Allocate => heap.with(MemoryLocation::Errno, ModRef::Write),
            _ => memory,
        };
        let own = [
            Attribute::flag(AttrKind::NoUnwind),
            Attribute::flag(AttrKind::WillReturn),
            Attribute::with_int(AttrKind::Memory, memory.0),
        ];
        let own = with(attrs.function(list), if reach == Reach::Anything { &own[..1] } else { &own });
        let fresh = [Attribute::flag(AttrKind::NoAlias)];
        let result = with(attrs.result(list), if letters.starts_with('n') { &fresh } else { &[] });
        let parameter = |(index, letter): (usize, &u8)| {
            let set = attrs.param(list, index);
            let uncaptured = b"rwx".contains(letter).then_some(Attribute::with_int(AttrKind::Captures, 0));
            let read_only = (b"rR".contains(letter) && says_nothing_of_access(module, set))
                .then_some(Attribute::flag(AttrKind::ReadOnly));
            with(set, &uncaptured.into_iter().chain(read_only).collect::<Vec<_>>())
        };
        let is_plain = attrs.params(list).iter().all(|&set| !attrs.has(set, AttrKind::Writable));
        let list = attrs.list(own, result, &parameters.iter().enumerate().map(parameter).collect::<Vec<_>>());
        module[id].as_function_mut().into_iter().filter(|_| is_plain).for_each(|function| function.attrs = list);
    }
}

/// Whether `readonly` can be added to a parameter's attributes without contradicting one.
pub fn says_nothing_of_access(module: &Module, set: ir_core::AttrSet) -> bool {
    use AttrKind::{InAlloca, Initializes, Preallocated, ReadNone, ReadOnly, Writable, WriteOnly};
    [ReadNone, ReadOnly, WriteOnly, Writable, Initializes, InAlloca, Preallocated]
        .iter()
        .all(|&kind| !module.attrs.has(set, kind))
}
