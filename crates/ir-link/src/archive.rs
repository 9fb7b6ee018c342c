//! Archives of modules, as `ar` and `llvm-ar` write them.

use ir_core::Diagnostic;
use object::read::archive::ArchiveFile;

/// One file in an archive.
pub struct Member<'a> {
    /// Its name; in a thin archive, its path from the archive's folder.
    pub name: &'a [u8],
    /// Its contents; none in a thin archive.
    pub bytes: Option<&'a [u8]>,
}

/// The members of the archive that `bytes` hold; none if they hold something else.
pub fn archive_members(bytes: &[u8]) -> Result<Option<Vec<Member<'_>>>, Diagnostic> {
    if ![object::archive::MAGIC, object::archive::THIN_MAGIC].iter().any(|magic| bytes.starts_with(magic)) {
        return Ok(None);
    }
    let members = ArchiveFile::parse(bytes).and_then(|archive| {
        let members = archive.members().map(|member| {
            let member = member?;
            Ok(Member { name: member.name(), bytes: (!member.is_thin()).then(|| member.data(bytes)).transpose()? })
        });
        members.collect::<Result<Vec<_>, _>>()
    });
    members
        .map(Some)
        .map_err(|error| Diagnostic::new(format!("the archive is damaged: {}", error.to_string().to_lowercase())))
}
