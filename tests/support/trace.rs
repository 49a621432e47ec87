//! Recorded conversations, and what a drafter would have gained on them.

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use logitkit::{DraftMemory, DraftParams, Drafter, TokenId};
use serde_json::Value;

/// The longest draft that a step asks for.
pub const MAX_LEN: usize = 16;

pub struct Turn {
    /// What the conversation gains before the output.
    pub prompt: Vec<TokenId>,
    pub output: Vec<TokenId>,
}

pub type Conversation = Vec<Turn>;

/// Visits each line that is not blank. An error gains the file's name and the line's number.
pub fn for_each_line(
    path: &Path,
    mut visit: impl FnMut(&str) -> Result<(), Box<dyn Error>>,
) -> Result<(), String> {
    let name = path.display();
    let file = File::open(path).map_err(|error| format!("{name}: {error}"))?;
    for (line, n) in BufReader::new(file).lines().zip(1..) {
        let outcome = match line
            .as_deref()
            .map(|line| line.trim_start_matches('\u{feff}').trim())
        {
            Ok("") => Ok(()),
            Ok(line) => visit(line),
            Err(error) => Err(error.to_string().into()),
        };
        outcome.map_err(|error| format!("{name}, line {n}: {error}"))?;
    }
    Ok(())
}

/// Each line is `{"turns": [{"prompt": [ids], "output": [ids]}]}`.
pub fn read(path: &Path) -> Result<Vec<Conversation>, String> {
    let mut conversations = Vec::new();
    for_each_line(path, |line| {
        conversations.push(parse(line)?);
        Ok(())
    })?;
    Ok(conversations)
}

/// A memory on a saved file, which is mapped.
pub fn open_memory(path: &Path, max_bytes: usize) -> Result<DraftMemory, String> {
    let open = || -> Result<_, Box<dyn Error>> {
        // SAFETY: a saved memory is replaced by a rename, and never written in place.
        let bytes = unsafe { memmap2::Mmap::map(&File::open(path)?) }?;
        Ok(DraftMemory::open(bytes, None, max_bytes)?)
    };
    open().map_err(|error| format!("{}: {error}", path.display()))
}

fn parse(line: &str) -> Result<Conversation, String> {
    let value: Value = serde_json::from_str(line).map_err(|error| error.to_string())?;
    let turns = value["turns"].as_array().ok_or("\"turns\" is not a list")?;
    let ids = |turn: &Value, key: &str| {
        serde_json::from_value(turn[key].clone()).map_err(|error| format!("{key:?}: {error}"))
    };
    let turn = |turn| {
        Ok(Turn {
            prompt: ids(turn, "prompt")?,
            output: ids(turn, "output")?,
        })
    };
    turns.iter().map(turn).collect()
}

#[derive(Debug, Default)]
pub struct Totals {
    pub n_steps: usize,
    pub n_drafted: usize,
    pub n_accepted: usize,
    pub n_emitted: usize,
    /// Of the steps: drafting, and indexing, learning and sharing their tokens.
    pub time: Duration,
}

impl Totals {
    /// A step costs 1, and `cost` more for each token drafted.
    pub fn speed_up(&self, cost: f64) -> f64 {
        self.n_emitted as f64 / (self.n_steps as f64 + cost * self.n_drafted as f64)
    }

    pub fn time_per_step(&self) -> Duration {
        self.time.div_f64(self.n_steps.max(1) as f64)
    }

    /// Each step emits the part of the draft that was right, and one token more.
    pub fn replay_output(
        &mut self,
        drafter: &mut Drafter,
        mut output: &[TokenId],
    ) -> logitkit::Result<()> {
        let start = Instant::now();
        while !output.is_empty() {
            let draft = drafter.draft(MAX_LEN)?.tokens;
            let n_right = draft.iter().zip(output).take_while(|(a, b)| a == b).count();
            let (emitted, rest) = output.split_at(output.len().min(n_right + 1));
            self.n_steps += 1;
            self.n_drafted += draft.len();
            self.n_accepted += drafter.accept(emitted)?;
            self.n_emitted += emitted.len();
            output = rest;
        }
        drafter.share()?;
        self.time += start.elapsed();
        Ok(())
    }
}

/// Each conversation has a drafter of its own, so only the settings' memory connects them.
pub fn replay(conversations: &[Conversation], params: &DraftParams) -> logitkit::Result<Totals> {
    let mut totals = Totals::default();
    for conversation in conversations {
        let mut drafter = Drafter::new(params.clone())?;
        for turn in conversation {
            drafter.add_prompt(&turn.prompt)?;
            totals.replay_output(&mut drafter, &turn.output)?;
        }
    }
    Ok(totals)
}
