//! A log of bounded size: the start of the output, and its end.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use aho_corasick::AhoCorasick;

/// One run of a command logs at most this much: half from the start, half from the end.
pub const LOG_LIMIT: usize = 8 << 20;
const HALF: usize = LOG_LIMIT / 2;
/// Shorter values, such as "1" or "true", would blank out ordinary text.
const SHORTEST_SECRET: usize = 6;
const HIDDEN: &str = "[hidden]";

/// For text that did not come through a log: hides the values of the variables in `masked`.
pub fn hide(text: String, masked: &[String], environment: &BTreeMap<String, OsString>) -> String {
    let values = masked.iter().filter_map(|name| environment.get(name)?.to_str());
    values.filter(|value| value.len() >= SHORTEST_SECRET).fold(text, |text, value| text.replace(value, HIDDEN))
}

#[derive(Clone)]
pub(super) struct Log(Arc<Mutex<Parts>>);

struct Parts {
    file: File,
    seen: usize,
    tail: VecDeque<u8>,
    failure: Option<io::Error>,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self(Arc::new(Mutex::new(Parts { file, seen: 0, tail: VecDeque::new(), failure: None }))))
    }

    /// Copies on a thread of its own, hiding the values of the variables in `masked`. The channel closes at the end.
    pub fn copy_from(&self, mut source: impl Read + Send + 'static, masked: &str) -> mpsc::Receiver<()> {
        let values = masked.split(',').filter(|name| !name.is_empty()).filter_map(std::env::var_os);
        let secrets: Vec<_> =
            values.map(|value| value.into_encoded_bytes()).filter(|value| value.len() >= SHORTEST_SECRET).collect();
        let (done, finished) = mpsc::channel();
        let mut log = self.clone();
        std::thread::spawn(move || {
            let _done = done;
            if secrets.is_empty() {
                return io::copy(&mut io::BufReader::with_capacity(1 << 16, &mut source), &mut log).map(drop);
            }
            let finder = AhoCorasick::new(&secrets).map_err(io::Error::other)?;
            finder.try_stream_replace_all(source, log, &vec![HIDDEN; secrets.len()])
        });
        finished
    }

    pub fn finish(&self) -> io::Result<()> {
        let parts = &mut *self.0.lock().expect("writing does not panic");
        let left_out = parts.seen.saturating_sub(LOG_LIMIT);
        if left_out > 0 {
            writeln!(parts.file, "\n[esclusa left out {left_out} bytes here]")?;
        }
        io::copy(&mut parts.tail, &mut parts.file)?;
        parts.failure.take().map_or(Ok(()), Err)
    }
}

impl Write for Log {
    /// Never fails, since a command whose output is not read would hang.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let parts = &mut *self.0.lock().expect("writing does not panic");
        let (head, rest) = bytes.split_at(HALF.saturating_sub(parts.seen).min(bytes.len()));
        parts.seen += bytes.len();
        if let Err(failure) = parts.file.write_all(head) {
            parts.failure = Some(failure);
        }
        let rest = &rest[rest.len().saturating_sub(HALF)..];
        parts.tail.drain(..(parts.tail.len() + rest.len()).saturating_sub(HALF));
        parts.tail.extend(rest);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
