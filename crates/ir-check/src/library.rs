//! The functions of the C library whose use of memory is checked before they are called.

/// What a function does, with the places of its arguments.
#[derive(Clone, Copy)]
pub enum Action {
    /// Reads a string.
    String(usize),
    /// Reads a string, or a number of bytes if that is fewer.
    BoundedString(usize, usize),
    /// Reads two strings until they differ, or for a number of bytes.
    Compare(Option<usize>),
    /// May read or write a number of bytes, which is the product of the arguments in a range.
    Read(usize, usize, usize),
    Write(usize, usize, usize),
    /// `memcpy`, or `memmove` if the two may overlap.
    Copy {
        may_overlap: bool,
    },
    /// Copies the string that is the second argument to the first, or to its end.
    CopyString {
        appends: bool,
    },
    /// Reads a format and the arguments after it.
    Format(usize),
    /// Writes as many bytes as it returns, and a zero. This can only be checked afterwards.
    Printed,
}

use Action::*;

pub const FUNCTIONS: &[(&[&str], &[Action])] = &[
    (&["memcpy"], &[Copy { may_overlap: false }]),
    (&["memmove"], &[Copy { may_overlap: true }]),
    (&["memset"], &[Write(0, 2, 3)]),
    (&["memcmp", "bcmp"], &[Read(0, 2, 3), Read(1, 2, 3)]),
    (
        &[
            "strlen", "strdup", "strrchr", "strchr", "puts", "fputs", "getenv", "perror", "atoi", "atol", "atoll",
            "atof",
        ],
        &[String(0)],
    ),
    (&["strstr", "strspn", "strcspn", "strpbrk", "fopen"], &[String(0), String(1)]),
    (&["strnlen", "strndup"], &[BoundedString(0, 1)]),
    (&["strcmp"], &[Compare(None)]),
    (&["strncmp"], &[Compare(Some(2))]),
    (&["strcpy", "stpcpy"], &[CopyString { appends: false }]),
    (&["strcat"], &[CopyString { appends: true }]),
    (&["strncpy"], &[BoundedString(1, 2), Write(0, 2, 3)]),
    (&["fread"], &[Write(0, 1, 3)]),
    (&["fwrite"], &[Read(0, 1, 3)]),
    (&["fgets"], &[Write(0, 1, 2)]),
    (&["read"], &[Write(1, 2, 3)]),
    (&["write"], &[Read(1, 2, 3)]),
    (&["printf"], &[Format(0)]),
    (&["fprintf", "dprintf"], &[Format(1)]),
    (&["sprintf"], &[Format(1), Printed]),
    (&["snprintf"], &[Format(2), Write(0, 1, 2)]),
];

/// The row of [`FUNCTIONS`] for a function.
pub fn find(name: &[u8]) -> Option<usize> {
    FUNCTIONS.iter().position(|(names, _)| names.iter().any(|own| own.as_bytes() == name))
}
