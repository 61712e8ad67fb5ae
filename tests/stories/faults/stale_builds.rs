//! Caches and installs that could let a broken candidate pass on another checkout's code.

use std::path::Path;

use super::tools::{assert_verdict, step};
use crate::world::{Files, World};

const PACKAGE: Files = &[
    ("src/pkg/__init__.py", ""),
    ("src/pkg/value.py", "VALUE = 1\n"),
    ("src/extra/__init__.py", ""),
    (".gitignore", "__pycache__\n.venv\n"),
];
const IMPORT: &str = "python3 -c 'import extra, pkg.value; assert pkg.value.VALUE == 1'";

fn python_world(run: &str, prepare: impl FnOnce(&mut World)) -> World {
    let mut world = World::empty();
    prepare(&mut world);
    world.begin(&[PACKAGE, &[("esclusa.toml", &step(run))]].concat());
    world
}

/// A change of the same size, and then a deleted package, each straight after a green run in the same slot.
fn assert_broken_python_is_red(world: &World) {
    world.land("fine", &[]);
    assert_verdict(&world.attempt("changed", &[("src/pkg/value.py", "VALUE = 2\n")]), "bounced red");
    let worktree = world.branch("deleted", &[]);
    world.sh(&worktree, "git rm -qr src/extra; git commit -qm Delete").ok();
    assert_verdict(&world.decide(world.propose_in(&worktree)), "bounced red");
}

fn put_first_on_the_path(world: &mut World, folder: &Path) {
    world.env.push(("PATH".into(), format!("{}:{}:/usr/bin:/bin", folder.display(), world.bin.display())));
}

/// An environment with the primary checkout installed in it, the way `pip install -e` does that.
fn activate_editable(world: &mut World, venv: &Path) {
    let script = format!(
        "python3 -m venv --without-pip {0}; for site in {0}/lib/*/site-packages; do echo \"$PWD/src\" > $site/pkg.pth; done",
        venv.display()
    );
    world.sh(&world.repo, &script).ok();
    put_first_on_the_path(world, &venv.join("bin"));
}

#[test]
fn stale_bytecode() {
    assert_broken_python_is_red(&python_world(&format!("cd src; {IMPORT}"), |_| {}));
}

#[test]
fn an_editable_install_of_the_primary_checkout() {
    assert_broken_python_is_red(&python_world(IMPORT, |world| activate_editable(world, &world.home.join("venv"))));
}

#[test]
fn an_editable_install_and_a_step_that_replaces_pythonpath() {
    for run in [IMPORT, "own-runner"] {
        let world = python_world(&format!("PYTHONPATH=tests {run}"), |world| {
            let venv = world.home.join("venv");
            activate_editable(world, &venv);
            let code = IMPORT.split('\'').nth(1).unwrap();
            world.write(&venv, &[("bin/own-runner", &format!("#!{}/bin/python3\n{code}\n", venv.display()))]);
        });
        assert_broken_python_is_red(&world);
    }
}

#[test]
fn an_editable_install_of_a_package_deep_in_the_tree() {
    let (mut world, value) = (World::empty(), "services/api/python/src/value.py");
    let venv = world.home.join("venv");
    activate_editable(&mut world, &venv);
    world.sh(&venv, "sed -i 's,/src$,/services/api/python/src,' lib/*/site-packages/pkg.pth").ok();
    world.begin(&[
        (value, "VALUE = 1\n"),
        ("esclusa.toml", &step("python3 -Bc 'import value; assert value.VALUE == 1'")),
    ]);
    world.land("fine", &[]);
    assert_verdict(&world.attempt("changed", &[(value, "VALUE = 2\n")]), "bounced red");
}

#[test]
fn a_venv_or_pythonpath_in_the_primary_checkout() {
    let world = python_world(&format!("PYTHONPATH=\"src:${{PYTHONPATH-}}\" {IMPORT}"), |world| {
        activate_editable(world, &world.repo.join(".venv"));
        world.env.push(("PYTHONPATH".into(), world.repo.join("src").display().to_string()));
    });
    assert_broken_python_is_red(&world);
}

#[test]
fn a_cargo_target_folder_that_checkouts_share() {
    let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    for through_a_file in [false, true] {
        let mut world = World::empty();
        put_first_on_the_path(&mut world, &Path::new(String::from_utf8_lossy(&sysroot).trim()).join("bin"));
        let shared = world.home.join("shared-target");
        let mut config = step("cargo check --offline --quiet");
        if through_a_file {
            world.write(&world.home, &[(".cargo/config.toml", &format!("[build]\ntarget-dir = {shared:?}\n"))]);
        } else {
            world.env.push(("CARGO_TARGET_DIR".into(), shared.display().to_string()));
            config += "[gate]\npass_env = [\"CARGO_TARGET_DIR\"]\n";
        }
        let manifest = "[package]\nname = \"it\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
        world.begin(&[("esclusa.toml", &config), ("Cargo.toml", manifest), ("src/lib.rs", "")]);
        // Between the slot's checkout and its build, the person builds good code.
        let racing = format!(
            "#!/bin/sh\n(cd {:?} && CARGO_TARGET_DIR={shared:?} $REAL \"$@\")\nexec $REAL \"$@\"\n",
            world.repo
        );
        let real = format!("{}/bin/cargo", String::from_utf8_lossy(&sysroot).trim());
        world.write(&world.home, &[("racing/cargo", &racing.replace("$REAL", &real))]);
        let path = &mut world.env.iter_mut().find(|(name, _)| name == "PATH").unwrap().1;
        *path = format!("{}/racing:{path}", world.home.display());
        world.person(&["status"]).ok();
        let proposal = world.attempt("broken", &[("src/lib.rs", "compile_error!(\"broken\");\n")]);
        assert_verdict(&proposal, "bounced red");
        assert!(shared.exists());
    }
}

#[test]
fn what_an_earlier_run_left_behind_is_gone() {
    let world = World::with(&[
        (".gitignore", "*.gen\n"),
        ("tests/needs.sh", "[ -e made.gen ]\n"),
        ("tests/a.sh", ": > made.gen\n"),
    ]);
    world.land("fine", &[]);
    assert_verdict(&world.attempt("broken", &[("tests/a.sh", "true\n")]), "bounced red");
}

#[test]
fn a_deleted_vendor_folder_is_no_cache_even_in_a_slot_that_lost_its_index() {
    for damage in ["echo torn > 0/git/index", "rm 0/git/index", "rm -r 0/git"] {
        let world = World::with(&[("vendor/dep.sh", "true\n"), ("tests/dep.sh", "sh vendor/dep.sh\n")]);
        world.land("fine", &[]);
        world.settle();
        world.sh(&world.slots(), damage).ok();
        let worktree = world.branch("deleted", &[]);
        world.sh(&worktree, "git rm -qr vendor; git commit -qm Delete").ok();
        assert_verdict(&world.decide(world.propose_in(&worktree)), "bounced red");
    }
}

#[test]
fn a_submodule_under_vendor_is_no_cache_and_check_does_not_overlook_edits_in_it() {
    let world = World::with_submodule("vendor/lib", "echo true > dep.sh");
    world.begin(&[("tests/dep.sh", "sh vendor/lib/dep.sh\n")]);
    world.land("fine", &[]);
    let worktree = world.branch("deleted", &[]);
    world.write(&worktree, &[("vendor/lib/dep.sh", "false\n")]);
    world.run_in(&worktree, &["check"]).exits(1).says("vendor/lib");
    world.sh(&worktree, "git rm -qf vendor/lib; git commit -qm Delete").ok();
    assert_verdict(&world.decide(world.propose_in(&worktree)), "bounced red");
}

#[test]
fn a_shared_cargo_folder_that_the_gates_own_script_picks() {
    let sysroot = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let mut world = World::empty();
    put_first_on_the_path(&mut world, &Path::new(String::from_utf8_lossy(&sysroot).trim()).join("bin"));
    // The first step stands for the person, who builds good code after the slot's checkout.
    let script = "#!/bin/sh\nexport CARGO_TARGET_DIR=@MARKS@/shared\ncd \"$1\" && cargo check --offline --quiet\n";
    let persons = format!("[[step]]\nname = \"person\"\nrun = './gate.sh {:?}'\n", world.repo);
    let config = format!("{persons}{}needs = [\"person\"]\n", step("./gate.sh ."));
    let manifest = "[package]\nname = \"it\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
    world.begin(&[("esclusa.toml", &config), ("gate.sh", script), ("Cargo.toml", manifest), ("src/lib.rs", "")]);
    assert_verdict(&world.attempt("broken", &[("src/lib.rs", "compile_error!(\"broken\");\n")]), "bounced red");
}

#[test]
fn bytecode_stays_only_for_sources_that_have_not_changed() {
    // The pause makes the bytecode newer than its source even on a coarse clock.
    let run =
        format!("cd src; echo $(ls pkg/__pycache__ | cut -d. -f1) >> @MARKS@/cached || true; sleep 0.05; {IMPORT}");
    let world = python_world(&run, |_| {});
    world.land("first", &[]);
    world.land("second", &[("src/pkg/value.py", "VALUE=  1\n")]);
    assert_eq!(world.lines("cached"), ["", "__init__"]);
    assert_broken_python_is_red(&world);
}

#[test]
fn what_a_step_adds_to_a_folder_of_the_setups_is_gone() {
    let setup = "[[setup]]\nrun = 'echo $ESCLUSA_SLOT >> @MARKS@/setups; mkdir -p dist/empty; echo font > dist/font'\n";
    let build = step("cp *.js dist; cp *.js dist/empty; cat dist/font; cat dist/lib.js || cat dist/empty/lib.js");
    let world = World::with(&[("esclusa.toml", &format!("{setup}{build}")), ("app.js", ""), ("lib.js", "")]);
    world.land("fine", &[]);
    world.land("also-fine", &[]);
    let worktree = world.branch("deleted", &[]);
    world.sh(&worktree, "git rm -q lib.js; git commit -qm Delete").ok();
    assert_verdict(&world.decide(world.propose_in(&worktree)), "bounced red");
    assert_eq!(world.lines("setups").iter().filter(|slot| *slot == "0").count(), 1);
}

#[test]
fn a_setup_runs_again_when_an_earlier_one_wipes_its_work() {
    let setup = |run: &str, input: &str| {
        format!("[[setup]]\nrun = '{run}; echo {input}-$ESCLUSA_SLOT >> @MARKS@/setups'\npaths = ['{input}']\n")
    };
    let config = [
        setup("rm -rf node_modules; mkdir -p node_modules gen; cp lock node_modules; cp lock gen", "lock"),
        setup("cp schema node_modules", "schema"),
        setup("cp fonts gen", "fonts"),
        step("cat node_modules/lock node_modules/schema gen/lock gen/fonts"),
    ];
    let world = World::with(&[
        (".gitignore", "node_modules\ngen\n"),
        ("esclusa.toml", &config.concat()),
        ("lock", "1"),
        ("schema", "1"),
        ("fonts", "1"),
    ]);
    world.land("first", &[]);
    world.land("bump", &[("lock", "2")]);
    world.land("later", &[]);
    let in_the_slot: Vec<_> = world.lines("setups").into_iter().filter(|line| line.ends_with("-0")).collect();
    assert_eq!(in_the_slot, ["lock-0", "schema-0", "fonts-0", "lock-0", "schema-0"]);
}

#[test]
fn an_editable_install_and_a_python_script_that_replaces_pythonpath() {
    let script = format!("import os, sys\nsys.exit(os.system({:?}) != 0)\n", format!("PYTHONPATH=tests {IMPORT}"));
    let world = python_world("python3 ci/run.py", |world| {
        activate_editable(world, &world.home.join("venv"));
        world.write(&world.repo, &[("ci/run.py", &script)]);
    });
    assert_broken_python_is_red(&world);
}

#[test]
fn each_run_finds_the_files_of_the_setup_as_it_left_them() {
    let setup = "[[setup]]\nrun = 'echo $ESCLUSA_SLOT >> @MARKS@/setups; mkdir -p out; echo fresh | tee out/record > out/tool'\n";
    let config = format!(
        "{setup}{}",
        step("grep -x fresh out/record; grep fresh out/tool; echo used > out/record; rm out/tool")
    );
    let world = World::with(&[("esclusa.toml", &config), (".gitignore", "out\n")]);
    ["first", "second"].iter().for_each(|name| _ = world.land(name, &[]));
    assert_eq!(world.lines("setups").iter().filter(|slot| *slot == "0").count(), 1);
}

#[test]
fn a_check_leaves_nothing_in_the_files_of_a_setup() {
    let setups = "[[setup]]\nrun = 'echo strict > mode; echo one > list'\n[[setup]]\nrun = 'cat lock >> list'\npaths = ['lock']\n\
        [[setup]]\nrun = 'true'\npaths = ['other']\n";
    let config = format!("{setups}{}", step("cat mode list | xargs >> @MARKS@/seen"));
    let world =
        World::with(&[("esclusa.toml", &config), (".gitignore", "mode\nlist\n"), ("lock", "two\n"), ("other", "")]);
    world.land("first", &[]);
    let dir = world.branch("meddler", &[]);
    for (name, edit) in [("second", "echo lax > mode; git add -f mode; echo 1 > other"), ("third", "echo three > lock")]
    {
        world.sh(&dir, &format!("git reset -q --hard; {edit}")).ok();
        world.run_in(&dir, &["check"]).ok();
        world.land(name, &[]);
        assert_eq!(world.lines("seen").last().unwrap(), "strict one two");
    }
}

#[test]
fn what_a_setup_does_to_a_submodule_a_link_or_a_copied_file_lasts() {
    let world = World::with_submodule("lib", "echo '*.o' > .gitignore");
    let setup = "[gate]\ncopy = ['.env']\n[[setup]]\nrun = 'touch lib/f.o; echo key >> .env; ln -s lib/f.o link'\n";
    let config = format!("{setup}{}", step("xargs < .env >> @MARKS@/seen; test -e link; ln -sf nowhere link"));
    world.begin(&[("esclusa.toml", &config), (".gitignore", ".env\nlink\n"), (".env", "old\n")]);
    ["first", "second"].iter().for_each(|name| _ = world.land(name, &[]));
    world.write(&world.repo, &[(".env", "new\n")]);
    world.land("third", &[]);
    assert_eq!(world.lines("seen"), ["old key", "old key", "new key"]);
}
