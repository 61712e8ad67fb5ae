use super::*;

#[test]
fn a_gate_script_replaces_the_steps_and_keeps_the_setup() {
    let script = "#!/bin/sh\n# on failure, run ruff check --fix\npip install black\npytest";
    let (draft, config) = drafted(&[("ci/gate.sh", script), ("requirements.txt", ""), ("test_a.py", "")]);
    assert_eq!(draft.found, ["gate script ci/gate.sh", "Python (pip)"]);
    assert_eq!(names(&config), ["gate"]);
    assert_eq!(run(&config, "gate"), "source .venv/bin/activate && ./ci/gate.sh");
    assert_eq!(config.setup.len(), 1);
    assert!(!draft.is_optional("gate"));
}

#[test]
fn a_script_that_is_not_executable_runs_in_its_interpreter() {
    for (path, text, expected) in [
        ("gate.sh", "make", "bash gate.sh"),
        (".ci/run", "#!/usr/bin/env python3\n", "python3 .ci/run"),
        ("scripts/gate", "#!/bin/bash -e\n", "/bin/bash -e scripts/gate"),
    ] {
        assert_eq!(run(&drafted(&[(path, text)]).1, "gate"), expected);
    }
    assert!(draft(&project(&[("check", "a list of things to check")])).is_none());
}

#[test]
fn a_script_that_is_no_check_is_passed_over() {
    for (script, why) in [
        ("cargo fmt\ncargo test", "changes files (`cargo fmt`)"),
        ("docker compose exec app pytest", "runs in your own container"),
        ("esclusa check", "calls esclusa"),
    ] {
        let (draft, config) = drafted(&[("gate.sh", script), ("Cargo.toml", "")]);
        assert_eq!(names(&config), ["format", "lint", "test"]);
        assert!(has_note(&draft, &format!("gate.sh is not adopted: it {why}")), "{:?}", draft.notes);
    }
}

#[test]
fn make_targets_are_adopted_until_the_tests_run() {
    for (makefile, expected) in [
        ("ci: lint test\nlint:\n\tgo vet\ntest:\n\t./run", &["ci"][..]),
        ("check:\n\t@$(MAKE) test\ntest:\n\t./run", &["check"]),
        ("check:\n\tgo vet\ntest: ; go test", &["check", "test"]),
        ("check:\n\ttest -f go.sum", &["check", "go-test"]),
        ("FMT := gofmt\ncheck: fmt test\nfmt:\n\t@$(FMT) \\\n -w .\ntest:\n\tgo test", &["test"]),
        (".PHONY: test\ncheck := 1\nci:\n\t@echo soon", &["format", "vet", "test"]),
    ] {
        assert_eq!(names(&drafted(&[("Makefile", makefile), ("go.mod", "")]).1), expected, "{makefile}");
    }
}

#[test]
fn tests_that_the_adopted_gate_does_not_run_are_drafted_beside_it() {
    let package = r#"{"scripts": {"test": "node --test", "lint": "eslint .", "verify": "npm test"}}"#;
    for (script, expected) in [
        ("npm run lint; shellcheck tests", &["gate", "node-test"][..]),
        ("npm install jest", &["gate", "node-test"]),
        ("eslint src test; tsc -p tsconfig.test.json; cp .env.test .env", &["gate", "node-test"]),
        ("CI=1 node --test", &["gate"]),
        ("npm run verify", &["gate"]),
        ("./scripts/all.sh", &["gate"]),
    ] {
        let files = [("scripts/check.sh", script), ("scripts/all.sh", "npm test"), ("package.json", package)];
        assert_eq!(names(&drafted(&files).1), expected, "{script}");
    }
    let files = [("Makefile", "test:\n\tcd api && go test"), ("api/go.mod", ""), ("web/package.json", package)];
    let (draft, config) = drafted(&files);
    assert_eq!(names(&config), ["test", "web-test"]);
    assert!(has_note(&draft, "its tests are drafted too"), "{:?}", draft.notes);
}

#[test]
fn a_target_that_deploys_is_never_tried() {
    let makefile = "ci: test deploy\ntest:\n\tgo test\ndeploy:\n\t./ship";
    let (draft, config) = drafted(&[("Makefile", makefile), ("go.mod", "")]);
    assert_eq!(names(&config), ["test"]);
    assert!(has_note(&draft, "`make ci` is not adopted: it deploys"), "{:?}", draft.notes);
}
