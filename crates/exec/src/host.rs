//! Symbols from this process and from shared libraries. The standard libraries are opened only when a symbol is
//! not found without them.

use crate::Error;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What `cc` or `c++` would link, in order of how likely a program is to need it.
const STANDARD_LIBRARIES: [&CStr; 4] = [c"libm.so.6", c"libgcc_s.so.1", c"libstdc++.so.6", c"libatomic.so.1"];

/// Loads a library for good, with its symbols visible to all.
fn open(name: &CStr) -> Result<(), String> {
    // SAFETY: the name is a C string. Running the library's constructors is what the user asked for.
    let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
    if handle.is_null() {
        // SAFETY: after a failure, `dlerror` gives a C string.
        Err(unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy().into_owned())
    } else {
        Ok(())
    }
}

pub fn open_library(path: &Path) -> Result<(), Error> {
    let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string());
    name.and_then(|name| open(&name)).map_err(|why| Error::about(path.display(), format!("cannot load it: {why}")))
}

/// The address of `name`. For a thread-local variable, that is the calling thread's.
pub fn find(name: &[u8]) -> Option<usize> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string.
    let lookup =
        || Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as usize).filter(|&address| address != 0);
    // `__builtin_cpu_supports` reads these, which the shared libgcc has only under their first version.
    let versioned = || {
        // SAFETY: both are C strings.
        Some(unsafe { libc::dlvsym(libc::RTLD_DEFAULT, name.as_ptr(), c"GCC_4.8.0".as_ptr()) } as usize)
            .filter(|&address| address != 0)
    };
    lookup()
        .or_else(|| STANDARD_LIBRARIES.iter().find_map(|library| open(library).ok().and_then(|()| lookup())))
        .or_else(versioned)
}
