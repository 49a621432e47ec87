//! Counts lists of token ids, and writes them as a saved draft memory.

use std::error::Error;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use logitkit::{DraftMemory, MIN_MEMORY_BYTES, TokenId};
use logitkit_test_support::trace;

const USAGE: &str = "\
usage: corpus [--max-bytes N] IN.jsonl OUT

  --max-bytes N  the most that OUT may take, 24000000 by default; the rarest contexts are left out
  IN.jsonl       one list of token ids a line, such as a reply
  OUT            a new file, or one that this program made, to replace";

/// More tokens than this are counted in parts, which bounds the memory.
const N_AT_ONCE: usize = 1 << 24;
const MEMORY_BYTES: usize = 2 * 32 * N_AT_ONCE;

fn count(input: &Path, max_bytes: Option<usize>) -> Result<Vec<u8>, Box<dyn Error>> {
    let (mut memory, mut is_empty) = (DraftMemory::new(MEMORY_BYTES)?, true);
    trace::for_each_line(input, |line| {
        let ids: Vec<TokenId> = serde_json::from_str(line)?;
        for part in ids.chunks(N_AT_ONCE) {
            if memory.stats()?.n_tokens >= N_AT_ONCE {
                // With room to spare, since a context that is rare so far may come again.
                let so_far = memory.save(None, Some(max_bytes.unwrap_or(0).max(256 << 20)))?;
                memory = DraftMemory::open(so_far, None, MEMORY_BYTES)?;
            }
            memory.add(part)?;
            is_empty = false;
        }
        Ok(())
    })?;
    match is_empty {
        true => Err(format!("{} has no tokens", input.display()).into()),
        false => Ok(memory.save(None, max_bytes.or(Some(24_000_000)))?),
    }
}

/// One with a vocabulary's fingerprint may be another model's, or hold what a server has learned.
fn check_replaceable(path: &Path) -> Result<(), Box<dyn Error>> {
    trace::open_memory(path, MIN_MEMORY_BYTES)?;
    let mut header = [0; 32];
    File::open(path)?.read_exact(&mut header)?;
    match header[24..] == [0; 8] {
        true => Ok(()),
        false => Err(format!("{} is for one vocabulary", path.display()).into()),
    }
}

fn build(input: &Path, output: &Path, max_bytes: Option<usize>) -> Result<String, Box<dyn Error>> {
    let at_output = |error: &dyn Error| format!("{}: {error}", output.display());
    let existing = output.canonicalize().ok();
    if existing.is_some() {
        check_replaceable(output).map_err(|error| format!("{error}; it is left as it is"))?;
    }
    // First, so that a folder that cannot be written is found before the work. Only the owner can
    // read the file, and it takes the place of OUT whole or not at all.
    let folder = std::path::absolute(existing.as_deref().unwrap_or(output))?.with_file_name("");
    let mut file = tempfile::NamedTempFile::new_in(folder).map_err(|error| at_output(&error))?;
    let bytes = count(input, max_bytes)?;
    let written = file
        .write_all(&bytes)
        .and_then(|()| file.as_file().sync_all());
    written.map_err(|error| at_output(&error))?;
    let renamed = match existing {
        Some(path) => file.persist(path),
        None => file.persist_noclobber(output),
    };
    renamed.map_err(|error| at_output(&error))?;

    let (n_bytes, memory) = (
        bytes.len(),
        DraftMemory::open(bytes, None, MIN_MEMORY_BYTES)?,
    );
    Ok(format!(
        "tokens {}\nbytes {n_bytes}",
        memory.stats()?.n_saved_tokens
    ))
}

fn run() -> Result<String, Box<dyn Error>> {
    let (mut max_bytes, mut paths) = (None, Vec::new());
    let mut args = std::env::args_os().skip(1);
    while let Some(arg) = args.next() {
        match arg.to_str() {
            Some("--max-bytes") => {
                let text = args.next().ok_or(USAGE)?;
                let number = text.to_str().and_then(|text| text.parse().ok());
                max_bytes = Some(number.ok_or(format!("--max-bytes is {text:?}, not a number"))?);
            }
            Some("--help" | "-h") => return Ok(USAGE.into()),
            Some(flag) if flag.starts_with("--") => return Err(USAGE.into()),
            _ => paths.push(PathBuf::from(arg)),
        }
    }
    match &paths[..] {
        [input, output] => build(input, output, max_bytes),
        _ => Err(USAGE.into()),
    }
}

fn main() -> ExitCode {
    match run() {
        Ok(report) => println!("{report}"),
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

#[test]
fn it_reads_lines_as_they_are_saved_and_replaces_only_a_sound_memory() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] = ["in.jsonl", "out"].map(|name| folder.path().join(name));
    let build_from = |text: &str| {
        std::fs::write(&input, text).unwrap();
        let report = build(&input, &output, None).unwrap_or_else(|error| error.to_string());
        (report, std::fs::read(&output).unwrap_or_default())
    };
    let (report, clean) = build_from("[1,2,3]\n[2,3,4]\n");
    assert_eq!(report, format!("tokens 6\nbytes {}", clean.len()));
    assert_eq!(build_from("\u{feff}[1, 2, 3]\r\n\r\n[]\n [2,3,4]").1, clean);
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&output.metadata().unwrap()) % 0o1000,
        0o600
    );

    for (text, cause) in [
        ("[1]\n[2,", "line 2"),
        ("[-7]", "is -7"),
        ("\n", "no tokens"),
    ] {
        let (report, kept) = build_from(text);
        assert!(report.contains(cause) && kept == clean, "{report}");
    }
    let bound = include_bytes!("../tests/formats/draft-memory-1.bin");
    for (other, cause) in [
        (&clean[..100], "cut short"),
        (b"[1]", "not a saved"),
        (bound, "one vocabulary"),
    ] {
        std::fs::write(&output, other).unwrap();
        let (report, kept) = build_from("[5,6]");
        assert!(report.contains(cause) && kept == other, "{report}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}
