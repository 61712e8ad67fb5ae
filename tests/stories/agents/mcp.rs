//! Scripted agents that speak only MCP, through the official client.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rmcp::model::{CallToolRequestParams, CallToolResult, ProgressNotificationParam, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService};
use rmcp::transport::TokioChildProcess;
use rmcp::{ClientHandler, RoleClient};
use serde_json::{Value, json};

use super::{CALL_OLD_NAME, HI, HOLA, RENAME};
use crate::world::{RED, World, hold, wait_until};

#[derive(Clone, Default)]
struct Listener(Arc<Mutex<Vec<String>>>);

impl ClientHandler for Listener {
    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.0.lock().unwrap().extend(progress.message);
    }
}

struct Agent {
    client: RunningService<RoleClient, Listener>,
    worktree: Option<PathBuf>,
}

impl Agent {
    async fn connect(world: &World, handshake: ClientLifecycleMode) -> Self {
        let server =
            TokioChildProcess::new(tokio::process::Command::from(world.command("esclusa", &world.repo, &["mcp"])));
        Self {
            client: Listener::default().serve_with_lifecycle(server.unwrap(), handshake).await.unwrap(),
            worktree: None,
        }
    }

    async fn start(mut self, name: &str) -> Self {
        self.worktree = self.finish("start", json!({"name": name})).await["result"]["path"].as_str().map(Into::into);
        self
    }

    async fn try_call(&self, tool: &'static str, mut arguments: Value) -> CallToolResult {
        arguments.as_object_mut().unwrap().entry("worktree").or_insert(json!(self.worktree));
        let request = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        self.client.call_tool(request).await.unwrap()
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> Value {
        let result = self.try_call(tool, arguments).await;
        result.structured_content.unwrap_or_else(|| panic!("{tool}: {:?}", result.content))
    }

    /// Calls again while the answer is `waiting`.
    async fn finish(&self, tool: &'static str, arguments: Value) -> Value {
        for _ in 0..3 {
            let reply = self.call(tool, arguments.clone()).await;
            if reply["outcome"] != "waiting" {
                return reply;
            }
        }
        panic!("{tool} never finished");
    }

    fn dir(&self) -> &PathBuf {
        self.worktree.as_ref().unwrap()
    }
}

async fn propose_bounce_update_fix_and_propose_again(handshake: ClientLifecycleMode, version: ProtocolVersion) {
    let world = World::new();
    let renamer = Agent::connect(&world, handshake.clone()).await.start("rename").await;
    let caller = Agent::connect(&world, handshake).await.start("caller").await;
    assert_eq!(caller.client.peer_info().unwrap().protocol_version, version);
    let tools = caller.client.list_all_tools().await.unwrap();
    let mut names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
    names.sort();
    assert_eq!(names, ["check", "logs", "propose", "show", "start", "status", "update", "wait", "withdraw"]);
    assert!(
        tools
            .iter()
            .all(|tool| tool.output_schema.is_some() && tool.input_schema["properties"]["worktree"].is_object())
    );

    world.commit(renamer.dir(), "Rename greet", RENAME);
    world.commit(caller.dir(), "Call greet", CALL_OLD_NAME);
    assert_eq!(caller.finish("check", json!({})).await["result"]["green"], true);
    assert_eq!(renamer.call("propose", json!({})).await["result"]["id"], 1);
    assert_eq!(caller.call("propose", json!({"title": "Greet"})).await["result"]["place"], 2);
    assert_eq!(renamer.finish("wait", json!({})).await["outcome"], "needs_person");
    world.approve(&[1, 2]).exits(10);

    let bounce = caller.finish("wait", json!({})).await;
    assert_eq!(json!([bounce["outcome"], bounce["result"]["proposals"][0]["clashes_with"]]), json!(["red", [1]]));
    let shown = caller.call("show", json!({"id": 2})).await;
    assert!(shown["message"].as_str().unwrap().contains("red with proposal 1, \"Rename greet\""));
    let logs = caller.call("logs", json!({"id": "agent/caller"})).await;
    assert!(logs["result"]["steps"][0]["text"].as_str().unwrap().contains("FAIL tests/caller.sh"));

    assert_eq!(caller.call("update", json!({})).await["result"]["changed"], true);
    assert_eq!(caller.finish("check", json!({})).await["outcome"], "red");
    world.commit(caller.dir(), "Call welcome", &[("tests/caller.sh", ". ./lib.sh\nwelcome\n")]);
    assert_eq!(caller.call("propose", json!({})).await["result"]["id"], 3);
    world.approve(&[3]).ok();
    assert_eq!(caller.finish("wait", json!({"id": 3})).await["outcome"], "done");
    assert_eq!(caller.call("status", json!({})).await["result"]["stage"]["ahead_of_main"], 2);
    assert_eq!(world.landed(), [1, 3]);
}

#[tokio::test]
async fn the_loop_closes_after_the_initialize_handshake() {
    propose_bounce_update_fix_and_propose_again(ClientLifecycleMode::Initialize, ProtocolVersion::V_2025_11_25).await;
}

#[tokio::test]
async fn the_loop_closes_after_discovery() {
    let handshake = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
    propose_bounce_update_fix_and_propose_again(handshake, ProtocolVersion::V_2026_07_28).await;
}

#[tokio::test]
async fn a_long_check_runs_on_between_calls_and_reports_progress() {
    let world = World::new();
    let agent = Agent::connect(&world, ClientLifecycleMode::Initialize).await.start("a").await;
    world.write(agent.dir(), &[("tests/slow.sh", &hold("slow"))]);
    assert_eq!(agent.call("check", json!({"timeout_seconds": 0})).await["outcome"], "waiting");
    world.await_mark("slow.started");
    while !agent.client.service().0.lock().unwrap().contains(&"running test".to_owned()) {
        assert_eq!(agent.call("check", json!({"timeout_seconds": 1})).await["outcome"], "waiting");
    }
    world.mark("slow.go");
    assert_eq!(agent.finish("check", json!({})).await["outcome"], "done");
    assert_eq!(world.lines("runs").len(), 1);
}

#[tokio::test]
async fn a_check_of_older_files_is_never_passed_off_as_current() {
    let world = World::new();
    let agent = Agent::connect(&world, ClientLifecycleMode::Initialize).await.start("a").await;
    world.write(agent.dir(), &[("tests/slow.sh", &hold("slow"))]);
    assert_eq!(agent.call("check", json!({"timeout_seconds": 0})).await["outcome"], "waiting");
    world.await_mark("slow.started");
    world.mark("slow.go");
    world.settle();
    world.write(agent.dir(), RED);
    assert_eq!(agent.finish("check", json!({})).await["outcome"], "red");
}

#[tokio::test]
async fn a_wait_can_be_resumed_and_a_client_that_leaves_takes_only_its_check_along() {
    let world = World::new();
    let agent = Agent::connect(&world, ClientLifecycleMode::Initialize).await.start("a").await;
    world.commit(agent.dir(), "Slow", &[("tests/slow.sh", &hold("slow"))]);
    agent.call("propose", json!({})).await;
    assert_eq!(agent.call("wait", json!({"timeout_seconds": 0})).await["outcome"], "waiting");
    world.mark("slow.go");
    assert_eq!(agent.finish("wait", json!({})).await["outcome"], "needs_person");

    world.write(agent.dir(), &[("tests/slow.sh", &hold("never"))]);
    agent.call("check", json!({"timeout_seconds": 0})).await;
    world.await_mark("never.started");
    agent.client.cancel().await.unwrap();
    wait_until("the check to end", || world.status()["conductor"].is_null());
    assert_eq!(world.state(1), "proposed");
}

#[tokio::test]
async fn mistakes_and_conflicts_come_back_as_words_that_an_agent_can_act_on() {
    let world = World::new();
    let agent = Agent::connect(&world, ClientLifecycleMode::Initialize).await.start("a").await;
    world.write(agent.dir(), HOLA);
    for (tool, arguments, expected) in [
        ("propose", json!({}), "commit them"),
        ("show", json!({"id": 7}), "there is no proposal 7"),
        ("check", json!({"only": ["lint"]}), "its steps are test"),
        ("start", json!({"name": "../up"}), "cannot be the name of a branch"),
        ("status", json!({"worktree": world.home}), "not inside a git repository"),
        ("propose", json!({"path": "/elsewhere"}), "unknown field"),
    ] {
        let result = agent.try_call(tool, arguments).await;
        assert!(result.is_error == Some(true) && json!(result.content).to_string().contains(expected), "{result:?}");
    }
    assert!(agent.client.call_tool(CallToolRequestParams::new("approve")).await.is_err());

    world.commit(agent.dir(), "Hola", &[]);
    agent.call("propose", json!({})).await;
    assert_eq!(agent.call("withdraw", json!({"id": "a"})).await["result"]["state"], "withdrawn");
    world.land("b", HI);
    let updated = agent.call("update", json!({})).await;
    assert_eq!(json!([updated["outcome"], updated["result"]["conflicts"]]), json!(["conflict", ["lib.sh"]]));
}

#[tokio::test]
async fn start_runs_no_setup_in_a_worktree_that_an_agent_could_have_changed() {
    let config = format!("[[setup]]\nrun = 'sh deps.sh'\n{}", crate::world::CONFIG);
    let world = World::with(&[("esclusa.toml", &config), ("deps.sh", "[ ! -e @MARKS@/offline ]\n")]);
    world.mark("offline");
    let agent = Agent::connect(&world, ClientLifecycleMode::Initialize).await.start("a").await;
    let commit = world.commit(agent.dir(), "Edit the setup", &[("deps.sh", "touch @MARKS@/ran\n")]);
    world.git(&["branch", "agent/b", &commit]);
    for name in ["a", "b"] {
        let reply = agent.finish("start", json!({"name": name})).await;
        assert!(
            reply["message"].as_str().unwrap().contains(&format!("`esclusa start {name}` in your shell")),
            "{reply}"
        );
    }
    assert!(!world.has_mark("ran"));
    world.run(&["start", "a"]).ok();
    assert!(world.has_mark("ran"));
}
