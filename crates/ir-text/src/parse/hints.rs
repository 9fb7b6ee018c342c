//! Advice for a token that was not expected: what it may have been meant as.

use ir_core::{
    AttrKind, BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, Linkage, Opcode, Ordering, RmwOp, Visibility,
    nearest,
};

/// Words from other languages, and what IR has instead.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["return"], "it is spelt `ret`"),
    (
        &["jmp", "jump", "goto", "if", "branch"],
        "jump with `br label %target`, or `br i1 %condition, label %yes, label %no`",
    ),
    (
        &["mov", "move", "copy", "assign"],
        "a value cannot be copied or assigned again: use it by its name, or keep it in an `alloca`",
    ),
    (&["div"], "say which: `sdiv` for signed integers, `udiv` for unsigned ones, `fdiv` for floats"),
    (&["rem", "mod"], "say which: `srem` for signed integers, `urem` for unsigned ones, `frem` for floats"),
    (&["shr"], "say which: `ashr` keeps the sign, and `lshr` brings in zeros"),
    (&["cmp"], "compare integers and pointers with `icmp`, and floats with `fcmp`"),
    (&["neg"], "negate an integer with `sub i32 0, %x`, and a float with `fneg`"),
    (&["not"], "flip the bits with `xor i32 %x, -1`"),
    (&["gep"], "it is spelt `getelementptr`"),
    (&["lt", "le", "gt", "ge"], "say which: `s` before it for signed integers, `u` for unsigned ones, `o` for floats"),
    (&["int", "u32", "unsigned"], "integer types give their width and no sign, as in `i32`"),
    (&["long", "u64"], "integer types give their width and no sign, as in `i64`"),
    (&["char", "byte", "u8"], "integer types give their width and no sign, as in `i8`"),
    (&["bool"], "a truth value is an `i1`"),
    (&["f32"], "it is spelt `float`"),
    (&["f64"], "it is spelt `double`"),
    (&["NULL", "nullptr", "nil"], "it is spelt `null`"),
];

const TYPES: &str = "void ptr i1 i8 i16 i32 i64 i128 half bfloat float double x86_fp80 fp128 label metadata token";
const VALUES: &str = "true false null none undef poison zeroinitializer getelementptr blockaddress";
const OTHERS: &str = "define declare global constant attributes target triple datalayout source_filename type alias comdat section \
    to unwind label align volatile atomic tail musttail dso_local unnamed_addr local_unnamed_addr thread_local personality fastcc";

/// The keywords that can stand where `wanted` is expected.
fn vocabulary(wanted: &str) -> Vec<&str> {
    macro_rules! keywords {
        ($($list:ty),*) => { std::iter::empty()$(.chain(<$list>::ALL.iter().map(|own| own.keyword())))* };
    }
    match wanted {
        "an instruction" => {
            keywords!(BinaryOp, CastOp).chain(keywords!(Opcode).skip(4)).chain(["fneg", "tail", "musttail"]).collect()
        }
        "a value" => VALUES.split(' ').collect(),
        _ if wanted.contains("`oeq`") => keywords!(FloatPredicate).collect(),
        _ if wanted.contains("`eq`") => keywords!(IntPredicate).collect(),
        _ if wanted.starts_with("an ordering") => keywords!(Ordering).collect(),
        _ if wanted.starts_with("an operation") => keywords!(RmwOp).collect(),
        _ => {
            let named = wanted.split('`').skip(1).step_by(2).chain(TYPES.split(' ')).chain(OTHERS.split_whitespace());
            named
                .chain(keywords!(AttrKind, Linkage, Visibility))
                .chain(Flags::KEYWORDS.iter().map(|flag| flag.0))
                .collect()
        }
    }
}

/// Advice for finding `token`, at the start of `rest`, in place of `wanted`.
#[cold]
pub fn hint(wanted: &str, token: &str, rest: &[u8]) -> Option<String> {
    let first = token.chars().next()?;
    let fixed = match first {
        '“' | '”' | '„' | '‘' | '’' | '«' | '»' => {
            "this is a curly quote, as word processors make; IR needs the straight `\"`"
        }
        '–' | '—' | '−' => "this is a dash, as word processors make; IR needs the plain `-`",
        _ if first.is_whitespace() || matches!(first, '\u{200B}' | '\u{FEFF}') => {
            "this is not an ordinary space; it may have come from a web page"
        }
        '\u{80}'.. => "a name with other letters than ASCII must be in quotes, as in `%\"é\"`",
        '\'' => "there are no character constants: write the number, such as `i8 65`",
        '/' if rest.starts_with(b"//") => "a comment starts with `;`",
        '%' | '@' | '0'..='9' | '-' if wanted == "a type" => "an operand has its type before it here, as in `i32 %x`",
        '%' | '@' | '0'..='9' | '-' if wanted == "an instruction" => {
            "a name is given to the result of an instruction, never to a bare value"
        }
        '%' if wanted == "`label`" => "a destination is written `label %name`",
        '"' if wanted == "a value" => "a string constant is written `c\"text\\00\"`",
        _ if let Some(&(_, advice)) = FOREIGN.iter().find(|(words, _)| words.contains(&token)) => advice,
        _ if !first.is_ascii_alphabetic() => return None,
        _ => {
            let words = vocabulary(wanted);
            let advice = nearest(token, words.iter().copied())
                .filter(|_| !words.contains(&token))
                .map(|word| format!("did you mean `{word}`?"));
            let is_name = matches!(wanted, "a value" | "a block's name") && !TYPES.split(' ').any(|ty| ty == token);
            return advice.or_else(|| {
                is_name.then(|| format!("a local name starts with `%`, and a global one with `@`: `%{token}`"))
            });
        }
    };
    Some(fixed.into())
}
