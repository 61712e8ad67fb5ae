//! A bare remote whose connection a story can cut, and clones of it, each a world of its own.

use std::path::PathBuf;

use crate::world::{CONFIG, Files, World, wait_until};

pub const RENAME: Files = &[("lib.sh", "welcome() { echo hello; }\n"), ("tests/lib.sh", ". ./lib.sh\nwelcome\n")];
pub const CALL_OLD_NAME: Files = &[("tests/caller.sh", ". ./lib.sh\ngreet\n")];

/// Stands between a clone and the remote. The marker `down` of that clone cuts it off.
const WIRE: &str =
    "#!/bin/sh\n[ ! -e @MARKS@/down ] || { echo 'the wire is cut' >&2; exit 1; }\nPUSHER=@MARKS@ exec git \"$@\"\n";
/// With the pusher's marker `lose-answer`, the remote moves `stage` and dies before it can say so.
const LOSE_ANSWER: &str = "#!/bin/sh\n[ \"$1\" = committed ] && grep -q refs/heads/stage || exit 0\n\
    mv \"$PUSHER/lose-answer\" \"$PUSHER/answer-lost\" 2>/dev/null || exit 0\n\
    [ ! -e \"$PUSHER/then-go-down\" ] || touch \"$PUSHER/down\"\nkill -9 $PPID\n";

pub fn shared(settings: &str) -> String {
    format!("remote = \"origin\"\n{settings}{CONFIG}")
}

impl World {
    /// The first clone, after `init`, with `main` pushed.
    pub fn founder(config: &str) -> Self {
        let world = Self::empty();
        let remote = world.root.join("remote.git");
        world.git(&["init", "--quiet", "--bare", "--initial-branch=main", remote.to_str().unwrap()]);
        world.write(&remote, &[("hooks/reference-transaction", LOSE_ANSWER)]);
        world.connect(remote.to_str().unwrap());
        world.begin(&[("esclusa.toml", config)]);
        world.git(&["push", "--quiet", "origin", "main"]);
        world
    }

    /// Another machine's clone of the same remote, before `init`.
    pub fn plain_clone(&self) -> Self {
        let world = Self::empty();
        world.connect(&self.git(&["remote", "get-url", "origin"]));
        world.git(&["fetch", "--quiet", "origin"]);
        world.git(&["checkout", "--quiet", "main"]);
        world
    }

    pub fn teammate(&self) -> Self {
        let world = self.plain_clone();
        world.person(&["init"]).ok();
        world
    }

    fn connect(&self, url: &str) {
        self.write(&self.bin, &[("wire", WIRE)]);
        self.git(&["remote", "add", "origin", url]);
        if url.starts_with('/') {
            self.git(&["config", "remote.origin.uploadpack", "wire upload-pack"]);
            self.git(&["config", "remote.origin.receivepack", "wire receive-pack"]);
        }
    }

    pub fn remote(&self) -> PathBuf {
        self.git(&["remote", "get-url", "origin"]).into()
    }

    /// git in the bare remote.
    pub fn on_remote(&self, args: &[&str]) -> String {
        self.git_in(&self.remote(), args)
    }

    pub fn remote_tip(&self, revision: &str) -> String {
        self.on_remote(&["rev-parse", revision])
    }

    /// The subjects on the first-parent line of the remote's `stage`, oldest first.
    pub fn remote_landings(&self) -> Vec<String> {
        let log = self.on_remote(&["log", "--first-parent", "--reverse", "--format=%s", "stage"]);
        log.lines().skip(1).map(|subject| subject.rsplit(' ').next().unwrap().to_owned()).collect()
    }

    /// The scratch branches and claims on the remote.
    pub fn leftovers(&self) -> String {
        self.git(&["ls-remote", "origin", "refs/heads/esclusa/ci/*", "refs/esclusa/*"])
    }

    /// Commits on top of the remote's `base` and pushes that as `branch`, with plain git.
    pub fn push_by_hand(&self, base: &str, branch: &str, files: Files) -> String {
        self.git(&["fetch", "--quiet", "origin"]);
        self.git(&["checkout", "--quiet", "--detach", &format!("origin/{base}")]);
        let commit = self.commit(&self.repo, "by-hand", files);
        self.git(&["push", "--quiet", "origin", &format!("HEAD:refs/heads/{branch}")]);
        commit
    }

    pub fn await_status(&self, words: &str) {
        wait_until(words, || self.run(&["status"]).out.contains(words));
    }

    /// Lets `die_at` kill this world's commands.
    pub fn mortal(mut self) -> Self {
        self.env.push(("ESCLUSA_FAILPOINTS".into(), self.marks.display().to_string()));
        self
    }

    pub fn die_at(&self, point: &str) {
        self.mark(point);
    }

    /// The files under the state directory that hold `secret`.
    pub fn files_with(&self, secret: &str) -> Vec<PathBuf> {
        let files = walkdir::WalkDir::new(self.state_dir()).into_iter().flatten().map(walkdir::DirEntry::into_path);
        let holds = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(secret);
        files.filter(|path| path.is_file() && std::fs::read(path).is_ok_and(holds)).collect()
    }
}
