//! Named points between two durable effects, at which a test build can be killed.

/// Marks a point. Without the `failpoints` feature this expands to nothing, name included.
macro_rules! failpoint {
    ($name:literal) => {
        #[cfg(feature = "failpoints")]
        $crate::failpoint::reached($name);
    };
}
pub(crate) use failpoint;

/// Dies by SIGKILL if the folder `$ESCLUSA_FAILPOINTS` has a file of this name. Removing the file makes it fire once.
#[cfg(feature = "failpoints")]
pub(crate) fn reached(name: &str) {
    use rustix::process::{Signal, getpid, kill_process};
    let Some(folder) = std::env::var_os("ESCLUSA_FAILPOINTS") else { return };
    if std::fs::remove_file(std::path::Path::new(&folder).join(name)).is_ok() {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}
