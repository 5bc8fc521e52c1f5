//! Files that are read whole, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The limit for an address list, a header file, one request or a graph.
pub(crate) const USUAL_MIB: u64 = 256;

/// Opens `path`, or stdin for `-`.
pub(crate) fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

/// All of `source`, unless it is larger than `most_mib`.
pub(crate) fn read(source: impl Read, most_mib: u64) -> io::Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), most_mib << 20);
    if source.take(most + 1).read_to_end(&mut bytes)? as u64 > most {
        return Err(io::Error::other(format!("it is larger than {most_mib} MiB")));
    }
    Ok(bytes)
}
