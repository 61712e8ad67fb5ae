//! The names of failing tests in a JUnit report.

use std::io::BufRead;
use std::path::Path;

use quick_xml::events::{BytesStart, Event};

const MOST_NAMES: usize = 50;

/// A missing or broken report gives the names read so far. The step's exit code is what decides.
pub(super) fn failing_tests(report: &Path) -> Vec<String> {
    let file = report.is_file().then(|| std::fs::File::open(report).ok()).flatten();
    file.map(|file| read(std::io::BufReader::new(file))).unwrap_or_default()
}

fn read(report: impl BufRead) -> Vec<String> {
    let mut reader = quick_xml::Reader::from_reader(report);
    let (mut buffer, mut failing, mut current) = (Vec::new(), Vec::new(), None);
    while failing.len() < MOST_NAMES {
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) if tag.local_name().as_ref() == "testcase" => current = Some(name_of(&tag)),
            Ok(Event::End(tag)) if tag.local_name().as_ref() == "testcase" => current = None,
            Ok(Event::Start(tag) | Event::Empty(tag)) if ["failure", "error"].contains(&tag.local_name().as_ref()) => {
                failing.extend(current.take());
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => buffer.clear(),
        }
    }
    failing
}

fn name_of(case: &BytesStart<'_>) -> String {
    let attribute = |name| {
        Some(
            case.try_get_attribute(name).ok()??.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned(),
        )
    };
    let parts: Vec<_> =
        ["classname", "name"].into_iter().filter_map(attribute).filter(|part| !part.is_empty()).collect();
    parts.join("::")
}

#[cfg(test)]
mod tests {
    #[test]
    fn failures_and_errors_are_named_under_any_root() {
        let report = "\u{feff}<testsuite><testcase classname='m' name='ok'/><testcase classname='m' name='a &lt; b'>\r\n\
            <failure/><error>twice</error></testcase><testcase name='skipped'><skipped/></testcase>\
            <testcase name='broken'><error>x</error></testcase><error/></testsuite>";
        assert_eq!(super::read(report.as_bytes()), ["m::a < b", "broken"]);
    }
}
