use super::*;

const GITEA: &str = "kind = 'gitea'";
const GITHUB: &str = "kind = 'github'";

#[test]
fn the_api_follows_from_the_remote() {
    for (remote, table, api) in [
        ("https://github.com/team/app", "", "https://api.github.com/"),
        ("https://user:s3cret@GitHub.com/team/app.git/", "", "https://api.github.com/"),
        ("git@github.com:team/app.git", "", "https://api.github.com/"),
        ("GitHub.com:/team/app", "", "https://api.github.com/"),
        ("ssh://git@ssh.github.com:443/team/app.git", "", "https://api.github.com/"),
        ("acme@acme.ghe.com:team/app.git", "", "https://api.acme.ghe.com/"),
        ("git@git.example:team/app.git", GITHUB, "https://git.example/api/v3/"),
        ("https://codeberg.org/team/app.git", "", "https://codeberg.org/api/v1/"),
        ("https://s3cret@git.example:8443/a/b/team/app.git", GITEA, "https://git.example:8443/a/b/api/v1/"),
        ("ssh://git@git.example:2222/srv/git/team/app.git", GITEA, "https://git.example/api/v1/"),
        ("[git@git.example:2222]:team/app.git", GITEA, "https://git.example/api/v1/"),
        ("git@[::1]:team/app.git", GITEA, "https://[::1]/api/v1/"),
        (
            "git.example:team/app",
            "kind = 'gitea'\nurl = 'https://git.example:81/x'",
            "https://git.example:81/x/api/v1/",
        ),
        ("https://github.com/mirror", "repository = 'team/app'", "https://api.github.com/"),
    ] {
        let location = locate(remote, table).unwrap();
        assert_eq!(location.endpoint("pulls", &[]).as_str(), format!("{api}repos/team/app/pulls"), "{remote}");
        assert_eq!(location.token_barrier(), None, "{remote}");
        assert!(!format!("{location} {location:?}").contains("s3cret"), "{remote}");
    }
}

#[test]
fn what_the_remote_does_not_tell_is_asked_for() {
    for (remote, table, key) in [
        ("/srv/app.git", "", "`url`"),
        ("./odd:team/app", "", "`url`"),
        ("file:///srv/team/app.git", "", "`url`"),
        ("helper::https://s3cret@github.com/team/app", "", "`url`"),
        ("https://user:12/s3cret@github.com/team/app", GITEA, "`url`"),
        ("https://s3cret#1@github.com/team/app", "", "`url`"),
        ("https://user:s3cret@git.example/team/app", "", "`kind`"),
        ("https://github.com.example/team/app", "", "`kind`"),
        ("https://github.com/team/app", GITEA, "`kind`"),
        ("https://s3cret@github.com/app", "", "`repository"),
        ("https://github.com/team/a%2Fb", "", "`repository"),
    ] {
        let error = locate(remote, table).unwrap_err().in_full();
        assert!(error.contains(key) && !error.contains("s3cret"), "{remote}: {error}");
    }
}

fn source(remote: &str, table: &str, set: &[&str]) -> Option<&'static str> {
    let variable = |name: &str| set.contains(&name).then(|| format!("value-of-{name}"));
    Token::find(&locate(remote, table).unwrap(), variable, |_| None).unwrap().map(|token| token.source())
}

#[test]
fn each_variable_serves_only_its_kind_of_host() {
    for (host, table, expected) in [
        ("github.com", "", &["GH_TOKEN", "GITHUB_TOKEN"][..]),
        ("acme.ghe.com", "", &["GH_TOKEN", "GITHUB_TOKEN"]),
        ("git.example", GITHUB, &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]),
        ("git.example", GITEA, &["GITEA_TOKEN"]),
        ("codeberg.org", "", &["FORGEJO_TOKEN"]),
    ] {
        let remote = format!("git@{host}:team/app");
        let used: Vec<_> = TOKEN_VARIABLES.iter().filter_map(|name| source(&remote, table, &[name])).collect();
        assert_eq!(used, expected);
        assert_eq!(source(&remote, table, &TOKEN_VARIABLES), Some(expected[0]));
    }
}

#[test]
fn no_token_is_found_for_another_host_or_plain_http() {
    for (remote, url) in [
        ("git@git.example:team/app", "https://other.example"),
        ("https://git.example/team/app", "https://git.example:8443"),
        ("git@git.example:team/app", "http://git.example"),
        ("http://git.example/team/app", "http://git.example"),
        ("/srv/app.git", "http://127.0.0.1:3000"),
    ] {
        let table = format!("{GITEA}\nurl = '{url}'\nrepository = 'team/app'");
        assert_eq!(source(remote, &table, &TOKEN_VARIABLES), None, "{remote} {url}");
    }
}

#[test]
fn gh_is_asked_last_and_only_about_github() {
    let enterprise = locate("git@git.example:team/app", GITHUB).unwrap();
    let gh = |command: &[&str]| {
        assert_eq!(command, ["gh", "auth", "token", "--hostname", "git.example"]);
        Some(format!("{SECRET}\n"))
    };
    let token = Token::find(&enterprise, |_| Some(String::new()), gh).unwrap().unwrap();
    assert_eq!(token.header_for(enterprise.api()), Some(format!("Bearer {SECRET}")));

    let cloud_token = |name: &str| (name == "GITHUB_TOKEN").then(|| SECRET.to_owned());
    assert!(Token::find(&enterprise, cloud_token, gh).unwrap().is_none());
    let gitea = locate("git@git.example:team/app", GITEA).unwrap();
    assert!(Token::find(&gitea, |_| None, gh).unwrap().is_none());
}

#[test]
fn a_malformed_token_is_refused_without_being_shown() {
    let location = locate("git@github.com:team/app", "").unwrap();
    let error = Token::find(&location, |_| Some("s3cret\nsecond line".to_owned()), |_| None).err().unwrap();
    assert_eq!(error.message, "the value of GH_TOKEN is not a token");
    assert_eq!(error.hint.unwrap(), "set GH_TOKEN, or run `gh auth login --hostname github.com`");
}
