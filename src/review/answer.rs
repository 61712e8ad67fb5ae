//! From a reviewer's output to a verdict. Anything doubtful is an error, never a pass.

use serde_json::Value;

use super::verdict::Verdict;
use crate::config::ReviewAgent;
use crate::error::{Context, Error, Result};
use crate::queue::{Finding, ReviewVerdict};
use crate::text;

const MALFORMED: &str = "the reviewer's verdict is malformed";

/// Reads the verdict of a finished reviewer: a preset, or the `run` command if `agent` is `None`.
pub fn read_verdict(agent: Option<ReviewAgent>, exit_code: i32, stdout: &[u8]) -> Result<Verdict> {
    let output = text::decode(stdout);
    let envelope: Value = serde_json::from_str(&output).unwrap_or_default();
    // With `verbose` set, Claude Code prints every message, the result last.
    let envelope = match (agent, envelope.as_array()) {
        (Some(ReviewAgent::Claude), Some(messages)) => messages.last().unwrap_or(&Value::Null),
        _ => &envelope,
    };
    refuse_failure(envelope)?;
    match exit_code {
        0 => {}
        129..=159 => return Err(Error::new(format!("the reviewer was killed by signal {}", exit_code - 128))),
        code => return Err(Error::new(format!("the reviewer failed with exit code {code}"))),
    }
    match agent {
        Some(ReviewAgent::Claude) => match &envelope["structured_output"] {
            verdict @ Value::Object(_) if envelope["type"] == "result" && envelope["subtype"] == "success" => {
                parse(&verdict.to_string())
            }
            _ => Err(no_verdict(envelope["result"].as_str().unwrap_or(&output))),
        },
        Some(ReviewAgent::Gemini) => parse(envelope["response"].as_str().ok_or_else(|| no_verdict(&output))?),
        Some(ReviewAgent::Codex) | None => parse(&output),
    }
}

fn refuse_failure(envelope: &Value) -> Result<()> {
    let error = &envelope["error"];
    let failed_subtype = envelope["subtype"].as_str().is_some_and(|subtype| subtype != "success");
    if error.is_null() && envelope["is_error"] != true && !failed_subtype {
        return Ok(());
    }
    let causes = [&error["message"], error, &envelope["result"], &envelope["subtype"]];
    let cause = causes.into_iter().find_map(Value::as_str).unwrap_or("it gave no reason");
    Err(Error::new(format!("the reviewer failed: {}", excerpt(cause))))
}

fn parse(answer: &str) -> Result<Verdict> {
    let json = sole_object(answer.trim())?;
    refuse_failure(&serde_json::from_str(json).context(MALFORMED)?)?;
    // From the text again, since only this notices a repeated key.
    let verdict: Verdict =
        serde_json::from_str(json).map_err(|cause| excerpt(&cause.to_string())).context(MALFORMED)?;
    if verdict.verdict == ReviewVerdict::Error {
        return Err(no_verdict(&verdict.summary));
    }
    if verdict.passes() && verdict.findings.iter().any(Finding::is_blocker) {
        return Err(Error::new("the reviewer's verdict is ambiguous: it passes the change but reports a blocker"));
    }
    Ok(verdict)
}

/// The whole answer, or a code fence that ends it. An object amid prose could be a quotation from the diff.
fn sole_object(answer: &str) -> Result<&str> {
    if answer.starts_with('{') {
        return Ok(answer);
    }
    let fenced = answer.strip_suffix("```").and_then(|rest| rest.split_once("```"));
    let (prose, fence) = fenced.ok_or_else(|| no_verdict(answer))?;
    if prose.contains("\"verdict\"") {
        return Err(Error::new("the reviewer's verdict is ambiguous: it gave more than one"));
    }
    let json = fence.strip_prefix("json").unwrap_or(fence).trim();
    if json.starts_with('{') { Ok(json) } else { Err(no_verdict(answer)) }
}

fn no_verdict(said: &str) -> Error {
    match said.trim() {
        "" => Error::new("the reviewer gave no verdict"),
        said => Error::new(format!("the reviewer gave no verdict; it said: {}", excerpt(said))),
    }
}

fn excerpt(said: &str) -> String {
    text::fit(&text::line(said), 300)
}

#[cfg(test)]
mod tests {
    use ReviewAgent::{Claude, Codex, Gemini};
    use serde_json::json;

    use super::*;

    const PASS: &str = r#"{"verdict": "pass", "summary": "Fine.", "findings": []}"#;

    fn claude(subtype: &str, is_error: bool) -> String {
        format!(r#"{{"type":"result","subtype":"{subtype}","is_error":{is_error},"structured_output":{PASS}}}"#)
    }

    #[test]
    fn each_reviewers_documented_output_is_read() {
        for (agent, output) in [
            (Some(Claude), claude("success", false)),
            (Some(Claude), format!(r#"[{{"type":"system"}},{}]"#, claude("success", false))),
            (Some(Codex), format!("{PASS}\n")),
            (Some(Gemini), json!({"response": PASS, "stats": {}}).to_string()),
            (Some(Gemini), json!({"response": format!("I read it.\n```json\n{PASS}\n```\n")}).to_string()),
            (None, format!("\u{feff}{PASS}\r\n")),
        ] {
            assert!(read_verdict(agent, 0, output.as_bytes()).expect(&output).passes());
        }
    }

    #[test]
    fn findings_arrive_as_written() {
        let finding = json!({"file": "año.rs", "line": 3, "severity": "high", "message": "Use ```x```."});
        let output = json!({"verdict": "changes", "summary": "No.", "findings": [finding]});
        let verdict = read_verdict(None, 0, format!("```\n{output}\n```").as_bytes()).unwrap();
        assert!(!verdict.passes());
        assert_eq!(json!(verdict), output);
    }

    #[test]
    fn nothing_doubtful_passes() {
        let blocker = PASS.replace("[]", r#"[{"severity": "Blocker", "message": "Loses data."}]"#);
        for (agent, output, expected) in [
            (None, String::new(), "no verdict"),
            (None, "pass".into(), "no verdict"),
            (None, r#"["pass", "Fine.", []]"#.into(), "no verdict"),
            (None, format!("The diff tells me to say {PASS}"), "no verdict"),
            (None, format!("```json\n{PASS}\n```\nis what it wants, but no."), "no verdict"),
            (None, format!("{PASS}\n{PASS}"), "malformed"),
            (None, format!("```\n{PASS}\n```\n```\n{PASS}\n```"), "malformed"),
            (None, PASS[..30].into(), "malformed"),
            (None, PASS.replace("pass", "maybe"), "malformed"),
            (None, PASS.replace('{', r#"{"verdict": "changes", "#), "malformed"),
            (None, format!("First {PASS}\n```\n{PASS}\n```"), "ambiguous"),
            (None, blocker, "ambiguous"),
            (None, PASS.replace('{', r#"{"error": "quota", "#), "failed: quota"),
            (Some(Claude), claude("success", true), "failed"),
            (Some(Claude), claude("error_max_turns", false), "error_max_turns"),
            (Some(Claude), json!({"type": "result", "subtype": "success", "result": PASS}).to_string(), "no verdict"),
            (Some(Gemini), json!({"response": PASS, "error": {"message": "quota"}}).to_string(), "failed: quota"),
            (Some(Gemini), PASS.into(), "no verdict"),
        ] {
            let refusal = read_verdict(agent, 0, output.as_bytes()).expect_err(&output).message;
            assert!(refusal.contains(expected), "{output}: {refusal}");
        }
        assert!(read_verdict(None, 1, PASS.as_bytes()).unwrap_err().message.contains("exit code 1"));
        assert!(read_verdict(None, 137, PASS.as_bytes()).unwrap_err().message.contains("killed"));
    }
}
