//! Named points between two durable effects, at which a test build can be killed.

/// Marks a point. Without the `failpoints` feature this expands to nothing, name included.
macro_rules! failpoint {
    ($name:literal) => {
        #[cfg(feature = "failpoints")]
        $crate::failpoint::reached($name);
    };
}
pub(crate) use failpoint;

/// Dies by SIGKILL if the folder `$ESCLUSA_FAILPOINTS` has a file of this name, which is then removed.
///
/// A file that is not empty has a letter for each visit: `k` to die, anything else to go on.
#[cfg(feature = "failpoints")]
pub(crate) fn reached(name: &str) {
    use rustix::process::{Signal, getpid, kill_process};
    use std::fs;
    let Some(folder) = std::env::var_os("ESCLUSA_FAILPOINTS") else { return };
    let path = std::path::Path::new(&folder).join(name);
    let Ok(_alone) = fs::File::open(&folder).and_then(|folder| folder.lock().map(|()| folder)) else { return };
    let Ok(visits) = fs::read(&path) else { return };
    let (this, later) = visits.split_first().unwrap_or((&b'k', &[]));
    let _ = if later.is_empty() { fs::remove_file(path) } else { fs::write(path, later) };
    if *this == b'k' {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}
