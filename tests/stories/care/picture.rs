//! Pictures of the screen, from real output. `docs/ui.md` has the command.

use std::fmt::Write;
use std::path::Path;

use vt100::Color;

use crate::terminal::Terminal;
use crate::world::{World, hold};

const CELL: (usize, usize) = (9, 18);
const BACKGROUND: &str = "#16181d";
const FOREGROUND: &str = "#d4d8e0";
const PALETTE: [&str; 8] = ["#16181d", "#f07178", "#98d17c", "#e9c46a", "#6ea8f7", "#d399f0", "#63cfd8", "#ffffff"];
const SELECTION: &str = "#2c4f8a";

const STEPS: &str = "[[step]]\nname = \"lint\"\nrun = \"sleep 0.4; for file in src/*.sh; do sh -n $file; done\"\n\
    [[step]]\nname = \"test\"\nrun = \"sleep 4; ./gate.sh\"\n[review]\nrun = \"./review.sh\"\n";
/// A stand-in, with one remark to make.
const REVIEWER: &str = r#"#!/bin/sh
if grep -q '+discounted()'; then
    echo '{"verdict": "pass", "summary": "Both sides of the limit are tested.", "findings": [{"file": "src/prices.sh",
        "line": 10, "severity": "minor", "message": "This rounds down to whole cents."}]}'
else
    echo '{"verdict": "pass", "summary": "Nothing to add.", "findings": []}'
fi
"#;
const PRICES: &str = "# Prices are whole cents.\n\nprice_of() {\n    grep \"^$1 \" prices.txt | cut -d ' ' -f 2\n}\n\n\
    total() {\n    sum=0\n    for item in \"$@\"; do\n        sum=$((sum + $(price_of \"$item\")))\n    done\n    echo \"$sum\"\n}\n";
const DISCOUNT: &str = "}\n\n# Ten percent off from ten items on.\ndiscounted() {\n    if [ \"$1\" -ge 10 ]; then\n        \
    echo $(($2 * 90 / 100))\n    else\n        echo \"$2\"\n    fi\n}\n\ntotal";

#[test]
#[ignore = "rewrites docs/ui.svg"]
fn draw_the_pictures() {
    let world = World::with(&[
        ("esclusa.toml", STEPS),
        ("review.sh", REVIEWER),
        ("src/prices.sh", PRICES),
        ("prices.txt", "tea 300\ncake 450\n"),
        ("tests/prices.sh", ". src/prices.sh\n[ \"$(total tea cake)\" = 750 ]\n"),
    ]);
    let propose = |name: &str, title: &str, files: &[(&str, &str)]| {
        world.run(&["start", name]).ok();
        world.commit(&world.worktree(name), title, files);
        world.propose_in(&world.worktree(name))
    };
    let landed = propose("menu", "Add coffee to the menu", &[("prices.txt", "tea 300\ncake 450\ncoffee 350\n")]);
    world.approve(&[landed]).ok();
    propose("refunds", "Allow refunds", &[("tests/refunds.sh", "echo 'refund: expected 300, got 0'; false\n")]);
    let discounted = PRICES.replace("}\n\ntotal", DISCOUNT).replace("echo \"$sum\"", "discounted \"$#\" \"$sum\"");
    let test = ". src/prices.sh\n[ \"$(discounted 9 1000)\" = 1000 ]\n[ \"$(discounted 10 1000)\" = 900 ]\n";
    propose(
        "discounts",
        "Give a discount on large orders",
        &[("src/prices.sh", &discounted), ("tests/discounts.sh", test)],
    );
    propose("ci", "Lint the tests too", &[("esclusa.toml", &STEPS.replace("src/*.sh", "src/*.sh tests/*.sh"))]);
    world.settle();
    propose("receipts", "Print receipts", &[("tests/receipts.sh", &hold("receipts"))]);

    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sizes = [("docs/ui.svg", 132, 42), ("target/ui-80x24.svg", 80, 24), ("target/ui-160x50.svg", 160, 50)];
    let screens = sizes.map(|(_, cols, rows)| Terminal::open(&world, &["ui"], cols, rows));
    let save = |screen: &Terminal, name: &str, words: &str| {
        screen.await_text(words);
        std::fs::write(root.join(name), svg(screen.parser.lock().unwrap().screen())).unwrap();
    };
    for (screen, (name, ..)) in screens.iter().zip(sizes) {
        screen.await_text("test 1.");
        save(screen, name, "Ten percent");
    }
    let [_, mut small, _] = screens;
    small.press_for("j", "⚑ changes-gate");
    small.press("a");
    save(&small, "target/ui-question.svg", "y yes");
    small.press("nj2");
    save(&small, "target/ui-details.svg", " of ~");
}

/// Each run of equal cells is placed by its column, so the grid holds in any monospaced font.
fn svg(screen: &vt100::Screen) -> String {
    let (rows, cols) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) = (usize::from(cols) * CELL.0 + 24, usize::from(rows) * CELL.1 + 24);
    let (mut shapes, mut words) = (String::new(), String::new());
    for row in 0..rows {
        let cells: Vec<_> = (0..cols).map(|col| (usize::from(col), screen.cell(row, col).unwrap())).collect();
        let look = |cell: &vt100::Cell| (cell.fgcolor(), cell.bgcolor(), cell.bold(), cell.dim());
        let is_plain = |cell: &vt100::Cell| cell.contents().is_ascii();
        let belong = |a: &vt100::Cell, b: &vt100::Cell| {
            look(a) == look(b) && ((is_plain(a) && is_plain(b)) || a.contents() == b.contents())
        };
        for run in cells.chunk_by(|(_, a), (_, b)| belong(a, b)) {
            let ((fg, bg, bold, dim), length) = (look(run[0].1), run.len() * CELL.0);
            let (x, y) = (12 + run[0].0 * CELL.0, 12 + usize::from(row) * CELL.1);
            if bg != Color::Default {
                write!(shapes, r#"<rect x="{x}" y="{y}" width="{length}" height="{}" fill="{SELECTION}"/>"#, CELL.1)
                    .unwrap();
            }
            let text: String =
                run.iter().map(|(_, cell)| if cell.has_contents() { cell.contents() } else { " " }).collect();
            let (text, length) = (text.trim_end(), text.trim_end().chars().count() * CELL.0);
            if text.is_empty() {
                continue;
            }
            let fill = if let Color::Idx(index) = fg { PALETTE[usize::from(index) % 8] } else { FOREGROUND };
            let style = [(bold, r#" font-weight="bold""#), (dim, r#" opacity=".55""#)];
            let style: String = style.into_iter().filter(|(is_set, _)| *is_set).map(|(_, style)| style).collect();
            let text = quick_xml::escape::partial_escape(text).replace(' ', "\u{a0}");
            write!(words, r#"<text x="{x}" y="{}" textLength="{length}" fill="{fill}"{style}>{text}</text>"#, y + 14)
                .unwrap();
        }
        words.push('\n');
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" font-size=\"15\" \
         font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\">\n<title>esclusa ui</title>\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{BACKGROUND}\"/>\n\
         <g shape-rendering=\"crispEdges\">{shapes}</g>\n{words}</svg>\n"
    )
}
