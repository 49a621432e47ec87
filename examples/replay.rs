//! Replays recorded conversations through a drafter, and prints the speed-up that it would give.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use logitkit::{DraftMemory, DraftParams, DraftStrategy};
use logitkit_test_support::trace;

const USAGE: &str = "\
usage: replay --cost C [--strategy NAME] [--memory SAVED | --no-memory] FILE

  --cost C         what a drafted token adds to a step that costs 1: about 0.05 on a GPU
  --strategy NAME  adaptive (the default), lookup, prompt-lookup, weighted, fuzzy, hybrid, or
                   vllm, which is lookup with n from 2 to 4 and the earliest occurrence
  --memory SAVED   the adaptive strategy starts from this file, which the corpus example makes
  --no-memory      the adaptive strategy shares nothing between conversations
  FILE             one conversation a line: {\"turns\": [{\"prompt\": [ids], \"output\": [ids]}]}";

const MEMORY_BYTES: usize = 256 << 20;

fn preset(name: &str) -> Result<DraftParams, String> {
    let mut params = DraftParams::preset(match name {
        "adaptive" => DraftStrategy::Adaptive,
        "lookup" | "vllm" => DraftStrategy::Lookup,
        "prompt-lookup" => DraftStrategy::PromptLookup,
        "weighted" => DraftStrategy::Weighted,
        "fuzzy" => DraftStrategy::Fuzzy,
        "hybrid" => DraftStrategy::Hybrid,
        _ => return Err(format!("there is no strategy named {name:?}\n{USAGE}")),
    });
    if name == "vllm" {
        (params.min_n, params.earliest) = (2, true);
    }
    Ok(params)
}

fn run() -> Result<(), Box<dyn Error>> {
    let (mut cost, mut path, mut params, mut shares) = (None, None, DraftParams::default(), true);
    let mut saved = None;
    let mut args = std::env::args_os().skip(1);
    while let Some(arg) = args.next() {
        let mut value = || {
            args.next()
                .and_then(|value| value.into_string().ok())
                .ok_or(USAGE)
        };
        match arg.to_str() {
            Some("--cost") => {
                let text = value()?;
                let number = text.parse().ok().filter(|cost| (0.0..=1e6).contains(cost));
                cost = Some(number.ok_or(format!("--cost is {text:?}; it must be in [0, 1e6]"))?);
            }
            Some("--strategy") => params = preset(&value()?)?,
            Some("--memory") => saved = Some(PathBuf::from(args.next().ok_or(USAGE)?)),
            Some("--no-memory") => shares = false,
            Some("--help" | "-h") => {
                println!("{USAGE}");
                return Ok(());
            }
            Some(flag) if flag.starts_with("--") => return Err(USAGE.into()),
            _ if path.is_none() => path = Some(PathBuf::from(arg)),
            _ => return Err(USAGE.into()),
        }
    }
    let (cost, path): (f64, _) = cost.zip(path).ok_or(USAGE)?;
    let is_adaptive = params.strategy == DraftStrategy::Adaptive;
    if is_adaptive {
        params.cost_per_token = cost as f32;
    }
    params.memory = match (saved, is_adaptive && shares) {
        (Some(_), false) => return Err("--memory needs the adaptive strategy, with sharing".into()),
        (Some(saved), true) => {
            let start = Instant::now();
            let memory = trace::open_memory(&saved, MEMORY_BYTES)?;
            println!("memory-ready-ms {:.2}", start.elapsed().as_secs_f64() * 1e3);
            println!("memory-bytes {}", saved.metadata()?.len());
            Some(memory)
        }
        (None, shares) => shares.then(|| DraftMemory::new(MEMORY_BYTES)).transpose()?,
    };

    let totals = trace::replay(&trace::read(&path)?, &params)?;
    if totals.n_steps == 0 {
        return Err(format!("{} has no output to replay", path.display()).into());
    }
    println!("tokens {}", totals.n_emitted);
    println!("steps {}", totals.n_steps);
    println!("drafted {}", totals.n_drafted);
    println!("accepted {}", totals.n_accepted);
    println!(
        "microseconds-per-step {:.2}",
        totals.time_per_step().as_secs_f64() * 1e6
    );
    println!("speed-up {:.4}", totals.speed_up(cost));
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
