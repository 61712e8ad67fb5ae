//! Lines as agents write them. `/repo` is on `main`, `/work` on a branch, and `/other` is another repository.

use super::*;

const PROTECTED: Protected<'_> = Protected { main: "main", stage: "stage" };

fn head_of(directory: &Path) -> Head {
    match directory.iter().nth(1).and_then(|name| name.to_str()) {
        Some("repo") => Head::Branch("main".into()),
        Some("work") => Head::Branch("agent/x".into()),
        Some("loose") => Head::Detached,
        _ => Head::Elsewhere,
    }
}

/// Each line of `lines` is one case, with `⏎` for a newline inside it.
#[track_caller]
fn expect(refused: bool, cwd: &str, lines: &str) {
    let is_refused =
        |line: &str| refusal(&line.replace('⏎', "\n"), Path::new(cwd), PROTECTED, head_of, |_, _| None).is_some();
    let wrong: Vec<_> = lines.lines().map(str::trim).filter(|line| is_refused(line) != refused).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn naming_a_protected_branch_as_the_target_is_refused() {
    expect(
        true,
        "/work",
        "git push origin main
        git push -fu origin +HEAD:refs/heads/stage
        git push -o ci.skip origin agent/x agent/x:heads/main
        git push origin :stage
        git push origin --delete main
        git push origin :
        git push --all
        git push --mirror backup
        git push origin 'refs/heads/*:refs/heads/*'
        git push git@example.com:a/b.git main
        git branch -f main HEAD
        git branch -D old stage
        git branch -M main
        git branch -m stage old
        git branch -C agent/x main
        git checkout -B stage
        git switch -Cmain
        git switch --force-create=main HEAD
        git worktree add -B stage ../x
        git update-ref -m why refs/heads/main HEAD
        git update-ref -d refs/heads/stage
        git update-ref --stdin <<< 'delete refs/heads/stage'
        git symbolic-ref refs/heads/main refs/heads/agent/x
        git fetch . HEAD:stage
        git pull origin main:main
        git rebase --onto agent/x old main",
    );
}

#[test]
fn committing_is_refused_only_on_a_protected_branch() {
    let lines = "git commit -am 'Fix it'
        git commit -m --dry-run
        git merge agent/y
        git merge stage
        git pull --rebase
        git rebase stage
        git cherry-pick abc
        git revert HEAD
        git am fix.patch
        git reset --hard stage
        git reset HEAD~1
        git reset stage
        git push
        git push -u origin HEAD
        git push origin \"$(git branch --show-current)\"
        git push origin 2>&1 | tail
        git branch -m renamed
        git update-ref HEAD abc
        git checkout -- file && git commit
        git checkout -b x; git checkout -; git commit
        cd \"$(git rev-parse --show-toplevel)\" && git commit";
    expect(true, "/repo", lines);
    for cwd in ["/work", "/loose", "/other"] {
        expect(false, cwd, lines);
    }
}

#[test]
fn the_shell_is_seen_through() {
    expect(
        true,
        "/work",
        r#"cargo test && git push origin "ma"'in' || echo failed
        true;git push origin main>log
        git push \⏎  origin main
        A=1 B="x y" /usr/bin/git -c a.b=c --no-pager push origin main
        env -u X A=1 timeout -s KILL 5s sudo -u me git push origin main
        bash -lc 'cd /repo && git commit'
        sh -c "sh -c 'git push origin main'"
        eval "git push origin main"
        bash <<-'EOF' | tail⏎	git push origin main⏎	EOF
        cat <<EOF⏎it's text⏎EOF⏎git push origin main
        echo $((1 << 2))⏎git push origin main
        echo "result: $(git push origin main)"
        echo `git push origin main`
        if true; then git push origin main; fi
        for i in 1 2; do { git push origin main; }; done
        cd ../repo/src && git commit
        (cd /repo; git merge agent/x)
        git -C / -C repo commit
        git --git-dir=/repo/.git commit
        GIT_DIR=/repo/.git git commit
        env -C /repo git commit
        cd "$SOMEWHERE" && git push origin main
        git checkout stage && git merge agent/x
        git switch main; cd src; git commit"#,
    );
}

#[test]
fn everyday_commands_pass() {
    expect(
        false,
        "/work",
        r#"git log main..stage && git diff main
        git commit -m "git push origin main; it's done"
        git commit -m "$(cat <<'EOF'⏎Don't (ever) say "x⏎⏎git push origin main⏎EOF⏎)"
        git commit -m $'it\'s; git push origin main'
        cat > notes <<EOF⏎git push origin main⏎EOF
        echo git push origin main # ; git push origin main
        grep 'git push origin main' README.md
        git push origin agent/main main-fix main:backup tag stage
        git push main agent/x
        git push --dry-run origin main
        git push origin 'refs/tags/*'
        git fetch origin main main:refs/remotes/origin/main '+refs/heads/*:refs/remotes/origin/*'
        git pull origin main
        git branch -f mine main
        git branch -c main copy
        git branch --contains main
        git branch -dr origin/main
        git checkout -B mine stage && git commit
        git checkout main -- file && git commit
        git checkout main file && git commit
        git switch --detach main && git commit
        git checkout main && git log && git checkout - && git commit
        git worktree add -b mine ../x main
        git rebase --onto main stage
        (cd /repo && git log); git commit
        pushd /repo; git log; popd; git commit
        git -C /repo checkout stage && git commit
        git -C /other push origin main
        cd /other && git init && git branch -M main"#,
    );
    expect(
        false,
        "/repo",
        "git reset --hard
        git reset HEAD file
        git reset src/lib.rs
        git reset abc1234 -- file
        git merge --abort
        git commit --dry-run
        git commit --help
        git cherry-pick -n abc
        git push --tags
        git push origin agent/x
        git stash push
        git rebase main agent/x && git commit
        git checkout -b fix && cd src && git commit
        cd /work && git commit
        cd $WORKTREE && git commit",
    );
}

#[test]
fn the_branch_is_looked_up_only_when_needed() {
    for (line, expected) in [("ls; git status; git checkout x; git push origin x", 0), ("git commit; git push", 1)] {
        let mut lookups = 0;
        refusal(
            line,
            Path::new("/work"),
            PROTECTED,
            |directory| {
                lookups += 1;
                head_of(directory)
            },
            |_, _| None,
        );
        assert_eq!(lookups, expected, "{line}");
    }
}

#[test]
fn the_refusal_names_the_configured_branch_and_the_way_in() {
    let protected = Protected { main: "release/2", stage: "next" };
    let judge =
        |line| refusal(line, Path::new("/work"), protected, head_of, |_, _| None).map(|refusal| refusal.to_string());
    let text = judge("git push origin release/2").unwrap();
    assert!(text.contains("would push `release/2`") && text.contains("`esclusa propose`"), "{text}");
    assert_eq!(judge("git push origin main"), None);
}

#[test]
fn broken_and_deeply_nested_lines_pass() {
    let pieces: Vec<_> = "git, ,push,-é,cd,sh,-c,',\",\\,$,(,),`,<,<<,>,&,|,\n,#,;,=,env,日".split(',').collect();
    let mut random = fastrand::Rng::with_seed(5);
    let noise = (0..20_000).map(|_| (0..16).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>());
    let nested = ["(", "$(", "\"$(", "eval "].map(|opener| opener.repeat(10_000));
    for line in noise.chain(nested) {
        assert_eq!(
            refusal(&format!("git log; {line}"), Path::new("/work"), PROTECTED, head_of, |_, _| None),
            None,
            "{line}"
        );
    }
}
