use std::time::Duration;

use super::*;

#[test]
fn rust_respects_the_lock_file_and_the_workspace() {
    let (draft, config) = drafted(&[("Cargo.toml", "[workspace]"), ("Cargo.lock", ""), ("crates/a/Cargo.toml", "")]);
    assert_eq!(draft.found, ["Rust"]);
    assert_eq!(names(&config), ["format", "lint", "test"]);
    assert_eq!(run(&config, "test"), "cargo test --workspace --locked");
    assert_eq!(config.gate.env["CARGO_TARGET_DIR"], "target");
    assert_eq!(run(&drafted(&[("Cargo.toml", "")]).1, "test"), "cargo test");
}

#[test]
fn nextest_does_not_lose_the_doc_tests() {
    let (_, config) = drafted(&[("Cargo.toml", ""), (".config/nextest.toml", ""), ("src/lib.rs", "")]);
    assert_eq!(run(&config, "test"), "cargo nextest run\ncargo test --doc");
}

#[test]
fn each_node_manager_installs_without_touching_its_lock_file() {
    for (declared, file, text, install) in [
        ("", "package-lock.json", "", "npm ci --no-audit --no-fund"),
        ("", "index.js", "", "npm install --no-package-lock --no-audit --no-fund"),
        ("", "pnpm-lock.yaml", "", "pnpm install --frozen-lockfile"),
        ("", "yarn.lock", "# yarn lockfile v1", "yarn install --frozen-lockfile"),
        ("", "yarn.lock", "__metadata:", "yarn install --immutable"),
        ("", "bun.lock", "", "bun install --frozen-lockfile"),
        (r#""packageManager": "yarn@4.1.0","#, "yarn.lock", "", "yarn install --immutable"),
        (r#""packageManager": "pnpm@9.0.0","#, "package-lock.json", "", "pnpm install --no-lockfile"),
    ] {
        let manifest = format!(r#"{{{declared} "scripts": {{"test": "mocha"}}}}"#);
        let (_, config) = drafted(&[("package.json", &manifest), (file, text)]);
        assert_eq!(config.setup[0].run, install);
        assert_eq!(run(&config, "test"), format!("{} run test", install.split(' ').next().unwrap()));
    }
}

#[test]
fn scripts_that_fix_watch_or_do_nothing_are_left_out() {
    for (scripts, why) in [
        (r#""test": "echo \"Error: no test specified\" && exit 1""#, "placeholder"),
        (r#""test": "echo ok""#, "placeholder"),
        (r#""test": "jest --watchAll""#, "waits"),
        (r#""test": "ng test""#, "waits"),
        (r#""test": "jest -u""#, "changes files"),
        (r#""test": "mocha", "pretest": "eslint --fix .""#, "changes files"),
        (r#""test": "run-s tidy:*", "tidy:js": "yarn fmt", "fmt": "prettier -w . && npm test""#, "changes files"),
    ] {
        let (draft, config) = drafted(&[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#)), ("a.js", "")]);
        assert_eq!(names(&config), ["syntax"], "{scripts}");
        assert!(has_note(&draft, why), "{scripts}: {:?}", draft.notes);
    }
}

#[test]
fn scripts_that_only_look_unfit_are_kept() {
    for script in ["jest -w 2", "jest --watchAll=false", "ng test --watch=false", "echo try --fix; mocha"] {
        let (_, config) = drafted(&[("package.json", &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#))]);
        assert_eq!(names(&config), ["test"], "{script}");
    }
}

#[test]
fn a_fixing_script_gives_way_to_its_tool_in_check_mode() {
    let manifest = r#"{"scripts": {"format": "prettier --write ."}, "devDependencies": {"prettier": "3"}}"#;
    assert_eq!(run(&drafted(&[("package.json", manifest)]).1, "format"), "npx --no -- prettier --check .");
}

#[test]
fn pip_installs_the_project_and_its_test_needs_into_the_slot() {
    let pyproject = "[project]\nname = 'a'\n[project.optional-dependencies]\ntests = []\n[tool.ruff]\nfix = true";
    let (_, config) = drafted(&[("pyproject.toml", pyproject), ("requirements-dev.txt", ""), ("tests/test_a.py", "")]);
    assert_eq!(
        config.setup[0].run,
        "python3 -m venv --clear .venv && echo '*' > .venv/.gitignore\n.venv/bin/pip install -q -e '.[tests]' -r requirements-dev.txt pytest ruff"
    );
    assert!(config.setup[0].paths.covers("requirements-dev.txt"));
    assert_eq!(run(&config, "lint"), ".venv/bin/ruff check --no-fix .");
    assert!(run(&config, "test").contains(config.step("test").unwrap().junit.as_ref().unwrap()));
}

#[test]
fn uv_adds_only_the_tools_that_are_not_locked_and_rebuilds_extensions() {
    let (_, config) = drafted(&[
        ("pyproject.toml", "[project]\n[tool.mypy]"),
        ("uv.lock", "name = \"pytest\""),
        ("test_a.py", ""),
        ("src/fast.c", ""),
    ]);
    assert_eq!(config.setup[0].run, "uv sync --locked --reinstall\nuv pip install mypy");
    assert!(config.setup[0].paths.covers("src/fast.c"));
}

#[test]
fn each_go_module_is_tested() {
    let (_, config) = drafted(&[("go.mod", ""), ("api/go.mod", ""), ("testdata/x/go.mod", "")]);
    assert_eq!(names(&config), ["go-format", "go-vet", "go-test", "api-format", "api-vet", "api-test"]);
    assert_eq!(run(&config, "api-test"), "cd api && go test ./...");
}

#[test]
fn laravel_gets_its_whole_gate_and_a_database_in_memory() {
    let commented = ("phpunit.xml", "<!--\n<env name=\"DB_CONNECTION\" value=\"mysql\"/>\n-->");
    let (_, config) = drafted(&[&LARAVEL[..], &[commented]].concat());
    assert_eq!(names(&config), ["php-format", "php-types", "php-test", "php-audit", "node-build", "node-audit"]);
    assert_eq!(run(&config, "php-format"), "vendor/bin/pint --test");
    assert_eq!((&*config.gate.env["DB_CONNECTION"], &*config.gate.env["DB_DATABASE"]), ("sqlite", ":memory:"));
    assert_eq!(config.gate.env["APP_KEY"].len(), 32, "AES-256 takes no other length");
    assert!(config.gate.copy.is_empty());
    let step = |name| config.step(name).unwrap();
    assert_eq!(step("php-test").needs, ["node-build"]);
    assert!(step("node-build").paths.covers("resources/js/app.js") && !step("node-build").paths.covers("app/User.php"));
    assert_eq!(step("php-audit").max_age.0, Duration::from_secs(3600));
    let parallel: Vec<_> = names(&config).into_iter().filter(|name| step(name).parallel).collect();
    assert_eq!(parallel, ["php-format", "php-audit", "node-audit"]);
}

#[test]
fn laravel_never_tests_on_a_database_that_the_project_names() {
    let with = |xml| drafted(&[&LARAVEL[..], &[("phpunit.xml", xml)]].concat());
    let (draft, config) = with(r#"<env name="DB_CONNECTION" value="pgsql"/>"#);
    assert_eq!(config.gate.env["DB_DATABASE"], "esclusa_test_${ESCLUSA_SLOT}");
    assert!(has_note(&draft, "create esclusa_test_N"));
    let (draft, config) = with(r#"<server name="DB_DATABASE" value="shop"/>"#);
    assert!(config.step("php-test").is_none() && has_note(&draft, "forces a DB_DATABASE"));
    assert!(with(r#"<server name="DB_DATABASE" value=":memory:"/>"#).1.step("php-test").is_some());
}

#[test]
fn an_install_that_builds_the_project_runs_for_every_change() {
    for (prepare, builds) in [("tsc", true), ("husky && npm run build", true), ("husky", false)] {
        let package = format!("{{\"scripts\": {{\n\"prepare\": \"{prepare}\",\n\"test\": \"node --test\"}}}}");
        assert_eq!(drafted(&[("package.json", &package)]).1.setup[0].paths.covers("src/a.ts"), builds, "{prepare}");
    }
}
