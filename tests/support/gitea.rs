//! A real Gitea on 127.0.0.1, with one user and one private repository.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const USER: &str = "team";
pub const REPOSITORY: &str = "team/app";

/// Stops on drop. The repository starts with one commit on `main`.
pub struct Gitea {
    pub url: String,
    pub token: String,
    agent: ureq::Agent,
    server: Child,
    folder: TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let program = installed_program();
        let folder = tempfile::tempdir().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        fs::write(folder.path().join("app.ini"), settings(folder.path(), port)).unwrap();
        let gitea = |arguments: &str| {
            let mut command = Command::new(&program);
            command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
            command.env("HOME", folder.path()).env("USER", "gitea").current_dir(&folder).stdin(Stdio::null());
            command.arg("--work-path").arg(folder.path()).arg("--config").arg(folder.path().join("app.ini"));
            command.args(arguments.split(' '));
            command
        };
        output_of(&mut gitea("migrate"));
        let account = format!("--username {USER} --email {USER}@example.com --random-password");
        output_of(&mut gitea(&format!("admin user create {account} --must-change-password=false")));
        let token = output_of(&mut gitea(&format!("admin user generate-access-token -u {USER} --scopes all --raw")));

        let log = File::create(folder.path().join("server.log")).unwrap();
        let server = gitea("web").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let mut gitea = Self {
            url: format!("http://127.0.0.1:{port}"),
            token: token.split_whitespace().last().unwrap().to_owned(),
            agent: agent.timeout_global(Some(Duration::from_secs(60))).build().new_agent(),
            server,
            folder,
        };
        wait_until("Gitea answers", || {
            assert!(gitea.server.try_wait().unwrap().is_none(), "Gitea ended:\n{}", gitea.log());
            gitea.agent.get(format!("{}/api/healthz", gitea.url)).call().is_ok_and(|reply| reply.status() == 200)
        });
        let repository = json!({"name": "app", "private": true, "auto_init": true, "default_branch": "main"});
        let (status, answer) = gitea.request("POST", "user/repos", &repository);
        assert_eq!(status, 201, "{answer}");
        gitea
    }

    /// With credentials, so that git can push without a prompt.
    pub fn remote_url(&self) -> String {
        format!("{}/{REPOSITORY}.git", self.url.replace("://", &format!("://{USER}:{}@", self.token)))
    }

    /// Refuses every push to `branch`, and any merge until `checks` have succeeded.
    pub fn protect(&self, branch: &str, checks: &[&str]) {
        let rule = json!({
            "rule_name": branch, "enable_push": false,
            "enable_status_check": !checks.is_empty(), "status_check_contexts": checks,
        });
        self.call("POST", "branch_protections", &rule);
    }

    pub fn post_status(&self, commit: &str, context: &str, state: &str, description: &str) {
        let link = "https://ci.example/run";
        let status = json!({"context": context, "state": state, "description": description, "target_url": link});
        self.call("POST", &format!("statuses/{commit}"), &status);
    }

    /// `style` is `merge`, `squash`, `rebase`, `rebase-merge` or `fast-forward-only`.
    pub fn merge(&self, number: u64, style: &str) {
        // Gitea answers 405 until it has worked out that the pull request can be merged.
        wait_until("Gitea merges", || {
            let path = format!("repos/{REPOSITORY}/pulls/{number}/merge");
            let (status, answer) = self.request("POST", &path, &json!({"Do": style}));
            assert!(matches!(status, 200 | 405), "{status} {answer}");
            status == 200
        });
    }

    /// A request under the repository that must succeed.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.request(method, &format!("repos/{REPOSITORY}/{path}"), body);
        assert!(status < 300, "{method} {path}: {status} {answer}");
        answer
    }

    /// Any request under `/api/v1/`.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}/api/v1/{path}", self.url));
        let request = request.header("Authorization", format!("token {}", self.token));
        let reply = match body {
            Value::Null => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.header("Content-Type", "application/json").body(body.to_string()).unwrap()),
        };
        let mut reply = reply.unwrap_or_else(|error| panic!("{method} {path}: {error}\n{}", self.log()));
        (reply.status().as_u16(), reply.body_mut().read_json().unwrap_or_default())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("server.log")).unwrap_or_default()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// Polls for something that Gitea does in the background.
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(100));
    }
}

/// `gitea` from `PATH`, or else conda-forge's, installed once into the user's cache.
fn installed_program() -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    if let Some(program) = env::split_paths(&path).map(|folder| folder.join("gitea")).find(|file| file.is_file()) {
        return program;
    }
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let cache = cache.join("esclusa-tests");
    fs::create_dir_all(&cache).unwrap();
    // Tests run side by side, and an interrupted install must not pass for a whole one.
    let lock = File::create(cache.join("gitea.lock")).unwrap();
    lock.lock().unwrap();
    let (prefix, finished) = (cache.join("gitea"), cache.join("gitea/installed"));
    if !finished.exists() {
        let _ = fs::remove_dir_all(&prefix);
        let arguments = ["create", "--yes", "--override-channels", "--channel", "conda-forge", "gitea", "--prefix"];
        output_of(Command::new("micromamba").args(arguments).arg(&prefix));
        File::create(finished).unwrap();
    }
    prefix.join("bin/gitea")
}

fn output_of(command: &mut Command) -> String {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}; put `gitea` or `micromamba` on PATH"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

/// Everything that could reach out is off. CI containers often run as root, which Gitea must be told to accept.
fn settings(folder: &Path, port: u16) -> String {
    let folder = folder.display();
    let is_root = rustix::process::geteuid().is_root();
    format!(
        "RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = {is_root}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
APP_DATA_PATH = {folder}/data
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = {folder}/repositories
DISABLE_MIGRATIONS = true
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[service]
DISABLE_REGISTRATION = true
[openid]
ENABLE_OPENID_SIGNIN = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[mirror]
ENABLED = false
[mailer]
ENABLED = false
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[packages]
ENABLED = false
[log]
LEVEL = Warn
"
    )
}
