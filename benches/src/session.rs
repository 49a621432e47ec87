//! Runs criterion on two sides at once, and keeps their times for the closing table.

use std::fmt::{Display, Write as _};
use std::io::Write as _;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};

/// One benchmark program's measurements.
pub struct Session {
    criterion: Criterion,
    table: String,
}

impl Session {
    /// Takes criterion's command line, such as a filter on names.
    pub fn from_args() -> Self {
        let criterion = Criterion::default()
            .sample_size(10)
            .nresamples(2000)
            .warm_up_time(Duration::from_millis(100))
            .measurement_time(Duration::from_secs(1))
            .configure_from_args();
        Self {
            criterion,
            table: String::new(),
        }
    }

    /// Each side makes a pass and reports its time. They take turns, so that a busy machine slows
    /// both alike. Criterion analyses our times; the table has both sides' medians.
    pub fn compare(
        &mut self,
        name: &str,
        mut ours: impl FnMut() -> Duration,
        mut peer: impl FnMut() -> Duration,
    ) {
        let (mut our_times, mut their_times) = (Vec::new(), Vec::new());
        let mut group = self.criterion.benchmark_group(name);
        group
            .sampling_mode(SamplingMode::Flat)
            .bench_function("logitkit", |bencher| {
                bencher.iter_custom(|n_passes| {
                    let first = our_times.len();
                    for _ in 0..n_passes {
                        their_times.push(peer());
                        our_times.push(ours());
                    }
                    our_times[first..].iter().sum()
                });
            });
        group.finish();
        if let (Some(ours), Some(peer)) = (median_micros(our_times), median_micros(their_times)) {
            self.note(name, format_args!("{ours:.2} {peer:.2} {:.4}", peer / ours));
        }
    }

    /// Adds a line of other figures, or `skipped` for one that cannot be measured here.
    pub fn note(&mut self, name: &str, fields: impl Display) {
        writeln!(self.table, "{name} {fields}").unwrap();
    }

    /// Prints the table, or appends it to the file that `LOGITKIT_BENCH_RESULTS` names.
    pub fn finish(self) {
        let Some(path) = std::env::var_os("LOGITKIT_BENCH_RESULTS") else {
            return print!("{}", self.table);
        };
        let mut file = std::fs::File::options()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        file.write_all(self.table.as_bytes()).unwrap();
    }
}

/// How long `work` takes, without dropping its result.
pub fn time<R>(work: impl FnOnce() -> R) -> Duration {
    let start = Instant::now();
    let result = work();
    let elapsed = start.elapsed();
    std::hint::black_box(result);
    elapsed
}

/// None for a benchmark that was filtered out.
fn median_micros(mut times: Vec<Duration>) -> Option<f64> {
    times.sort_unstable();
    times
        .get(times.len() / 2)
        .map(|time| time.as_secs_f64() * 1e6)
}
