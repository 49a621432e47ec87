//! A drawing of the trie, in Graphviz's DOT language.

use std::fmt::{self, Display, Write};

use super::spellings::excerpt;
use super::{NodeId, Trie};
use crate::error::{ensure, invalid};
use crate::memory::{TryGrow, try_to_vec, try_write};
use crate::{Result, TokenKind};

/// A longer prefix shows its end, or a long token's drawing would grow with its length squared.
const MAX_LABEL_BYTES: usize = 24;

/// What to draw. The default is the whole trie, without masses.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DotParams<'a> {
    /// The drawing starts at this prefix.
    pub prefix: &'a [u8],
    /// A value for each node, from [`Trie::reduce`]. Each is shown, and shades its node.
    pub masses: Option<&'a [f32]>,
    /// Leaves out prefixes that are more than this many bytes longer than `prefix`.
    pub max_depth: usize,
    /// If above 0, leaves out nodes with less mass.
    pub min_mass: f32,
}

impl Default for DotParams<'_> {
    fn default() -> Self {
        Self {
            prefix: &[],
            masses: None,
            max_depth: usize::MAX,
            min_mass: 0.0,
        }
    }
}

impl Trie {
    /// Draws the trie. The tokens that are left out below a node are counted beside it.
    pub fn to_dot(&self, params: &DotParams) -> Result<String> {
        let DotParams {
            prefix,
            masses,
            min_mass,
            ..
        } = *params;
        ensure!(
            min_mass >= 0.0,
            "min_mass is {min_mass:?}; it must be at least 0"
        );
        ensure!(
            min_mass == 0.0 || masses.is_some(),
            "min_mass is {min_mass:?}, but there are no masses"
        );
        let (n_nodes, len) = (self.n_nodes(), masses.map_or(self.n_nodes(), <[f32]>::len));
        ensure!(
            len == n_nodes,
            "masses has {len} values, but the trie has {n_nodes} nodes"
        );
        let top = self.find(prefix);
        let top =
            top.ok_or_else(|| invalid!("no token starts with the prefix \"{}\"", excerpt(prefix)))?;
        let mut drawing = Drawing {
            trie: self,
            params,
            top,
            text: Text::default(),
        };
        drawing.draw()?;
        Ok(drawing.text.0)
    }
}

struct Drawing<'a> {
    trie: &'a Trie,
    params: &'a DotParams<'a>,
    top: NodeId,
    text: Text,
}

impl Drawing<'_> {
    fn draw(&mut self) -> Result<()> {
        self.text.line(format_args!(
            "digraph trie {{\n  rankdir=LR; nodesep=0.12; ranksep=0.35\n  \
             node [shape=box, style=\"rounded,filled\", fillcolor=white, fontname=Helvetica, \
             fontsize=11, width=0.4, height=0.3]\n  \
             edge [arrowhead=none, fontname=Helvetica, fontsize=10]"
        ))?;
        // A list in place of recursion, which a long token would take past the end of the stack.
        let mut shown = try_to_vec(&[self.top])?;
        let mut next = 0;
        while let Some(&id) = shown.get(next) {
            next += 1;
            self.draw_node(id)?;
            let mut n_hidden_tokens = 0;
            for child in self.trie.node(id)?.children() {
                if self.is_shown(child)? {
                    shown.try_push(child)?;
                    self.draw_edge(id, child)?;
                } else {
                    n_hidden_tokens += self.trie.node(child)?.n_tokens();
                }
            }
            if n_hidden_tokens > 0 {
                self.draw_hidden(id, n_hidden_tokens)?;
            }
        }
        self.text.line(format_args!("}}"))
    }

    fn mass(&self, id: NodeId) -> Option<f32> {
        self.params.masses.map(|masses| masses[id as usize])
    }

    fn is_shown(&self, id: NodeId) -> Result<bool> {
        let DotParams {
            prefix,
            max_depth,
            min_mass,
            ..
        } = *self.params;
        let is_heavy = min_mass == 0.0 || self.mass(id).is_some_and(|mass| mass >= min_mass);
        Ok(is_heavy && self.trie.node(id)?.prefix().len() - prefix.len() <= max_depth)
    }

    fn draw_node(&mut self, id: NodeId) -> Result<()> {
        let (node, spellings) = (self.trie.node(id)?, &self.trie.0.spellings);
        let label = fmt::from_fn(|f| match node.token() {
            None if node.prefix().is_empty() => f.write_str("(root)"),
            None => Escaped(node.prefix()).fmt(f),
            Some(token) if spellings.kind(id) == TokenKind::Text => write!(f, "token {token}"),
            Some(token) => write!(f, "token {token} {}", Escaped(spellings.name(id))),
        });
        let style = node.token().map_or("", |_| ", style=filled");
        let (Some(mass), Some(top_mass)) = (self.mass(id), self.mass(self.top)) else {
            return self
                .text
                .line(format_args!("  n{id} [label=\"{label}\"{style}]"));
        };
        let share = if mass > 0.0 && mass <= top_mass {
            mass / top_mass
        } else {
            0.0
        };
        // Two infinities have no ratio, and `min` then takes the other side.
        let saturation = 0.6 * share.min(1.0).sqrt();
        self.text.line(format_args!(
            "  n{id} [label=\"{label}\\n{}\"{style}, fillcolor=\"0.580 {saturation:.3} 1.000\"]",
            Rounded(mass)
        ))
    }

    fn draw_edge(&mut self, parent: NodeId, child: NodeId) -> Result<()> {
        let node = self.trie.node(child)?;
        match node
            .prefix()
            .last_chunk::<1>()
            .filter(|_| node.token().is_none())
        {
            Some(byte) => {
                let byte = Escaped(byte);
                self.text
                    .line(format_args!("  n{parent} -> n{child} [label=\"{byte}\"]"))
            }
            None => self
                .text
                .line(format_args!("  n{parent} -> n{child} [style=dashed]")),
        }
    }

    fn draw_hidden(&mut self, parent: NodeId, n_tokens: usize) -> Result<()> {
        let plural = if n_tokens == 1 { "" } else { "s" };
        self.text.line(format_args!(
            "  more{parent} [label=\"{n_tokens} more token{plural}\", shape=plain, fontcolor=gray40]\n  \
             n{parent} -> more{parent} [style=dotted]"
        ))
    }
}

/// A string that reports a lack of memory.
#[derive(Default)]
struct Text(String);

impl Text {
    fn line(&mut self, line: fmt::Arguments) -> Result<()> {
        try_write(&mut self.0, format_args!("{line}\n"))
    }
}

/// Any bytes as part of a quoted label. Graphviz would read a backslash as the start of a command,
/// and an ampersand as the start of an entity.
struct Escaped<'a>(&'a [u8]);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = |f: &mut fmt::Formatter, bytes: &[u8]| {
            bytes
                .iter()
                .try_for_each(|byte| write!(f, "\\\\x{byte:02X}"))
        };
        let (cut, kept) = self
            .0
            .split_at(self.0.len().saturating_sub(MAX_LABEL_BYTES));
        if !cut.is_empty() {
            f.write_char('…')?;
        }
        for chunk in kept.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    ' ' => f.write_char('␣')?,
                    '"' => f.write_str("\\\"")?,
                    '\\' => f.write_str("\\\\\\\\")?,
                    '&' => f.write_str("&amp;")?,
                    '!'..='~' => f.write_char(character)?,
                    _ if character.is_alphanumeric() => f.write_char(character)?,
                    _ => hex(f, character.encode_utf8(&mut [0; 4]).as_bytes())?,
                }
            }
            hex(f, chunk.invalid())?;
        }
        Ok(())
    }
}

struct Rounded(f32);

impl Display for Rounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 == 0.0 || (1e-3..1e4).contains(&self.0.abs()) {
            true => write!(f, "{:.3}", self.0),
            false => write!(f, "{:.1e}", self.0),
        }
    }
}
