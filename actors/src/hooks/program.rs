//! Finds a hook's program, or says why it could not be started.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

const PATH_IF_UNSET: &str = "/usr/local/bin:/usr/bin:/bin";
/// Linux reads no more than this of a script's first line.
const FIRST_LINE_BYTES: u64 = 256;

/// A name with a slash is relative to `folder`, and any other is looked for on the `PATH`.
pub(crate) fn find(program: &str, folder: &Path) -> Result<PathBuf, String> {
    let folder = absolute(folder).map_err(|error| error.to_string())?;
    let path = std::env::var_os("PATH").unwrap_or(PATH_IF_UNSET.into());
    let found = which::which_in(program, Some(path), &folder)
        .map_err(|_| why_not_found(program, &folder))?;
    match why_no_interpreter(&found, &folder) {
        Some(cause) => Err(format!("{program:?} {cause}")),
        None => Ok(found),
    }
}

pub(super) fn absolute(folder: &Path) -> io::Result<PathBuf> {
    std::path::absolute(Path::new(".").join(folder))
}

fn why_not_found(program: &str, folder: &Path) -> String {
    let beside = folder.join(program);
    let cause = match (program.contains('/'), beside.is_file()) {
        (true, true) => "is not executable; run chmod +x on it".into(),
        (true, false) if beside.is_dir() => "is a folder; name a program in it".into(),
        (true, false) => "does not exist; paths are relative to the configuration file".into(),
        (false, true) => format!(
            "is not on the PATH; write \"./{program}\" for the one beside the configuration file"
        ),
        (false, false) => "is not on the PATH; install it, or give its path".to_owned(),
    };
    format!("{program:?} {cause}")
}

/// Why the script's `#!` line cannot work. The system would only say that the script does not
/// exist.
fn why_no_interpreter(script: &Path, folder: &Path) -> Option<String> {
    let mut start = BufReader::new(File::open(script).ok()?.take(FIRST_LINE_BYTES));
    let mut line = String::new();
    start.read_line(&mut line).ok()?;
    if line.starts_with("\u{feff}#!") {
        return Some("begins with a byte order mark; save it without one".into());
    }
    let interpreter = line.strip_prefix("#!")?.split_whitespace().next()?;
    if line.ends_with("\r\n") {
        return Some("has Windows line endings; save it with LF".into());
    }
    (!folder.join(interpreter).is_file())
        .then(|| format!("needs {interpreter:?}, which does not exist; correct its first line"))
}
