//! Keys the snapshots by the source that shapes the state, so that nobody has to remember to.

use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::Path;

const SHAPING: [&str; 2] = ["../../events/src", "src"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in SHAPING {
        println!("cargo::rerun-if-changed={folder}");
        add_folder(Path::new(folder), &mut hasher)?;
    }
    println!(
        "cargo::rustc-env=TIDEMARK_STATE_SHAPE={:016x}",
        hasher.finish()
    );
    Ok(())
}

fn add_folder(folder: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    let mut entries = std::fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(|entry| entry.path());
    for entry in entries {
        if entry.file_type()?.is_dir() {
            add_folder(&entry.path(), hasher)?;
        } else {
            hasher.write(&std::fs::read(entry.path())?);
        }
    }
    Ok(())
}
