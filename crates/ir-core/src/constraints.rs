//! The constraint strings of inline assembly, such as `=&r,0,~{memory}`.

use smallvec::SmallVec;

/// What an operand of inline assembly is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstraintKind {
    /// `=`
    Output,
    /// No prefix.
    Input,
    /// `!`
    Label,
    /// `~`
    Clobber,
}

/// One of the comma-separated constraints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint<'a> {
    /// What it is for.
    pub kind: ConstraintKind,
    /// `*`: the argument is the operand's address.
    pub indirect: bool,
    /// `&`: it is written before all inputs are read.
    pub early_clobber: bool,
    /// The places where it may be, from all alternatives: a letter, `{register}`, the two letters after `^`, or
    /// the number of the output that it shares a place with.
    pub codes: SmallVec<[&'a [u8]; 2]>,
}

impl<'a> Constraint<'a> {
    /// Whether the call has an argument for it.
    pub fn has_argument(&self) -> bool {
        self.kind == ConstraintKind::Input || (self.kind == ConstraintKind::Output && self.indirect)
    }

    /// The output that this input shares its place with.
    pub fn tied_to(&self) -> Option<usize> {
        self.codes
            .iter()
            .find_map(|code| std::str::from_utf8(code).ok().filter(|_| code[0].is_ascii_digit())?.parse().ok())
    }

    fn parse(text: &'a [u8]) -> Option<Self> {
        let (kind, rest) = match text {
            [b'=', rest @ ..] => (ConstraintKind::Output, rest),
            [b'!', rest @ ..] => (ConstraintKind::Label, rest),
            [b'~', rest @ ..] => (ConstraintKind::Clobber, Some(rest).filter(|rest| rest.starts_with(b"{"))?),
            _ => (ConstraintKind::Input, text),
        };
        let (indirect, rest) = rest.strip_prefix(b"*").map_or((false, rest), |rest| (true, rest));
        let (modifiers, mut rest) = rest.split_at(rest.iter().position(|byte| !b"&%#*".contains(byte))?);
        let early_clobber = modifiers.contains(&b'&');
        (matches!(modifiers, b"" | b"&" | b"%" | b"&%" | b"%&") && (!early_clobber || kind == ConstraintKind::Output))
            .then_some(())?;
        let mut codes = SmallVec::new();
        while let Some(&first) = rest.first() {
            let (skip, length) = match first {
                b'{' => (0, rest.iter().position(|&byte| byte == b'}')? + 1),
                b'0'..=b'9' => (0, rest.iter().take_while(|byte| byte.is_ascii_digit()).count()),
                b'|' => (1, 0),
                b'^' => (1, 2),
                b'@' => (2, char::from(*rest.get(1)?).to_digit(10)? as usize),
                _ => (0, 1),
            };
            let code;
            (code, rest) = rest.get(skip..)?.split_at_checked(length)?;
            codes.extend(Some(code).filter(|code| !code.is_empty()));
        }
        Some(Self { kind, indirect, early_clobber, codes })
    }

    /// All constraints of a string; none if it is malformed.
    pub fn parse_all(text: &'a [u8]) -> Option<Vec<Self>> {
        let all: Vec<Self> =
            text.split(|&byte| byte == b',').filter(|_| !text.is_empty()).map(Self::parse).collect::<Option<_>>()?;
        let is_well_tied = |(index, own): (usize, &Self)| {
            own.tied_to().is_none_or(|other| {
                own.kind == ConstraintKind::Input && other < index && all[other].kind == ConstraintKind::Output
            })
        };
        all.iter().enumerate().all(is_well_tied).then_some(all)
    }
}
