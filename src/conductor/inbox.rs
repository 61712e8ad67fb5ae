//! How `pass_env` values reach a running conductor: through a pipe, so that they are never stored.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::gate::{Secrets, Site};
use crate::store::QueueLock;

const PIPE: &str = "inbox";

#[derive(Serialize, Deserialize)]
struct Letter {
    secrets: Secrets,
    from_person: bool,
}

pub(super) struct Inbox {
    pipe: Option<File>,
    /// What proposals are gated with: the starter's values, overruled by a person's.
    for_the_queue: Secrets,
    by_digest: HashMap<String, Secrets>,
}

fn open(site: &Site, access: OFlags) -> Option<File> {
    rustix::fs::open(site.cache.path(PIPE), access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())
        .ok()
        .map(File::from)
}

/// Without a conductor this does nothing: the next one has its starter's values.
pub fn send_secrets(site: &Site, _held: &QueueLock, secrets: &Secrets, from_person: bool) {
    if let Some(mut pipe) = (!secrets.is_empty()).then(|| open(site, OFlags::WRONLY)).flatten() {
        let letter = serde_json::to_string(&Letter { secrets: secrets.clone(), from_person }).expect("plain data");
        let _ = pipe.write_all(format!("\n{letter}\n").as_bytes());
    }
}

impl Inbox {
    pub fn open(site: &Site) -> Self {
        let make = || {
            site.cache.claim().ok()?;
            nix::unistd::mkfifo(&site.cache.path(PIPE), nix::sys::stat::Mode::S_IRWXU).ok()?;
            open(site, OFlags::RDWR)
        };
        Self {
            pipe: open(site, OFlags::RDWR).or_else(make),
            for_the_queue: Secrets::default(),
            by_digest: HashMap::new(),
        }
    }

    /// Sets the names that the accepted gate asks for.
    pub fn expect(&mut self, config: &crate::config::Config) {
        let before = std::mem::replace(&mut self.for_the_queue, Secrets::for_the_line(config));
        self.for_the_queue.absorb(&before, true);
    }

    /// Returns whether the queue's values changed.
    pub fn drain(&mut self) -> bool {
        let (mut bytes, before) = (Vec::new(), self.for_the_queue.clone());
        // It ends with "would block" once the pipe is empty.
        let _ = self.pipe.as_ref().map(|mut pipe| pipe.read_to_end(&mut bytes));
        for letter in bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Letter>(line).ok())
        {
            self.for_the_queue.absorb(&letter.secrets, letter.from_person);
            self.by_digest.insert(letter.secrets.digest(), letter.secrets);
        }
        self.for_the_queue != before
    }

    pub fn digest_for_the_queue(&mut self) -> String {
        self.by_digest.insert(self.for_the_queue.digest(), self.for_the_queue.clone());
        self.for_the_queue.digest()
    }

    pub fn knows(&self, digest: &str) -> bool {
        digest.is_empty() || self.by_digest.contains_key(digest)
    }

    pub fn secrets(&self, digest: &str) -> Secrets {
        self.by_digest.get(digest).cloned().unwrap_or_default()
    }
}
