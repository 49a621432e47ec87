//! Graphviz output.

use std::io::Write;
use std::process::{Command, Stdio};

use logitkit::TokenKind::{Special, Text};
use logitkit::Vocab;
use logitkit::trie::{DotParams, Trie};

use crate::reference::sums;
use crate::support::{assert_invalid, skip};
use crate::vocabs::{WEIGHTS, example};

fn draw<'a>(trie: &Trie, set: impl FnOnce(&mut DotParams<'a>)) -> logitkit::Result<String> {
    let mut params = DotParams::default();
    set(&mut params);
    trie.to_dot(&params)
}

/// The nodes' labels, sorted.
fn labels(dot: &str) -> String {
    let nodes = dot
        .lines()
        .filter(|line| line.contains("label=") && !line.contains("->"));
    let mut labels: Vec<_> = nodes.map(|line| line.split('"').nth(1).unwrap()).collect();
    labels.sort_unstable();
    labels.join(", ")
}

#[test]
fn limits_leave_nodes_out_and_count_their_tokens() {
    let trie = example();
    let masses = sums(&trie, &WEIGHTS);
    let whole = draw(&trie, |_| ()).unwrap();
    assert_eq!(
        labels(&whole),
        "(root), a, ab, b, token 0, token 1, token 2, token 3 <eos>"
    );
    let shallow = draw(&trie, |params| params.max_depth = 0).unwrap();
    assert_eq!(labels(&shallow), "(root), 3 more tokens, token 3 <eos>");
    let below = draw(&trie, |params| {
        (params.prefix, params.max_depth) = (b"a", 1)
    })
    .unwrap();
    assert_eq!(labels(&below), "a, ab, token 0, token 2");
    let heavy = draw(&trie, |params| {
        (params.masses, params.min_mass) = (Some(&masses[..]), 0.25)
    });
    assert_eq!(
        labels(&heavy.unwrap()),
        r"(root)\n1.000, 1 more token, 2 more tokens, a\n0.300, token 3 <eos>\n0.500"
    );
}

#[test]
fn bad_options_are_errors() {
    let trie = example();
    assert_invalid(
        draw(&trie, |params| params.prefix = b"z"),
        "no token starts",
    );
    assert_invalid(
        draw(&trie, |params| params.min_mass = 0.1),
        "there are no masses",
    );
    assert_invalid(
        draw(&trie, |params| params.min_mass = f32::NAN),
        "min_mass is NaN",
    );
    assert_invalid(
        draw(&trie, |params| params.masses = Some(&[0.0; 4])),
        "masses has 4 values",
    );
}

/// Graphviz's layout of the drawing, as JSON.
fn lay_out(dot: &str) -> Option<serde_json::Value> {
    let mut command = Command::new("dot");
    command
        .arg("-Tjson")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let Ok(mut child) = command.spawn() else {
        skip("Graphviz's dot is not installed");
        return None;
    };
    child
        .stdin
        .take()
        .unwrap()
        .write_all(dot.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && complaints.is_empty(),
        "{complaints}"
    );
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn graphviz_shows_any_bytes_as_text() {
    let awkward: [(&[u8], &str); 7] = [
        (br#""]; x [a=""#, r#""];␣x␣[a=""#),
        (br"\N\G\n\", r"\\N\\G\\n\\"),
        (b"&lt;&#65;", "&lt;&#65;"),
        (b"<b>{a|b}</b>", "<b>{a|b}</b>"),
        (b"\0\n\x7f\xff", r"\x00\x0A\x7F\xFF"),
        ("é\u{202e}".as_bytes(), r"é\xE2\x80\xAE"),
        ("␣".as_bytes(), r"\xE2\x90\xA3"),
    ];
    let single_bytes = (0..=255).map(|byte| (vec![byte], Text));
    let tokens = [Text, Special].map(|kind| awkward.map(|(bytes, _)| (bytes.to_vec(), kind)));
    let trie =
        Trie::new(&Vocab::new(tokens.concat().into_iter().chain(single_bytes)).unwrap()).unwrap();
    let odd = [f32::NAN, f32::INFINITY, -1.0, 0.0, 1e-40, 0.5]
        .into_iter()
        .cycle();
    let masses: Vec<_> = odd.take(trie.n_nodes()).collect();
    let dot = draw(&trie, |params| params.masses = Some(&masses)).unwrap();
    let Some(layout) = lay_out(&dot) else { return };

    let nodes = layout["objects"].as_array().unwrap();
    assert_eq!(nodes.len(), trie.n_nodes());
    assert_eq!(
        layout["edges"].as_array().unwrap().len(),
        trie.n_nodes() - 1
    );
    let first_line = |id: u32| {
        let node = nodes
            .iter()
            .find(|node| node["name"] == format!("n{id}"))
            .unwrap();
        node["_ldraw_"]
            .as_array()
            .unwrap()
            .iter()
            .find_map(|step| step["text"].as_str())
            .unwrap()
    };
    for (special, (bytes, shown)) in (7..).zip(awkward) {
        assert_eq!(first_line(trie.find(bytes).unwrap()), shown);
        assert_eq!(
            first_line(trie.leaf(special).unwrap()),
            format!("token {special} {shown}")
        );
    }
}
