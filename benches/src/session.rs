//! Runs criterion, and keeps each result for the closing table.

use std::fmt::Write as _;
use std::io::Write as _;
use std::time::Duration;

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
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_secs(1))
            .configure_from_args();
        Self {
            criterion,
            table: String::new(),
        }
    }

    /// The median, in microseconds, of the times that `pass` reports. None if it was filtered out.
    pub fn measure(
        &mut self,
        name: &str,
        who: &str,
        mut pass: impl FnMut() -> Duration,
    ) -> Option<f64> {
        let mut times = Vec::new();
        let mut group = self.criterion.benchmark_group(name);
        group
            .sampling_mode(SamplingMode::Flat)
            .bench_function(who, |bencher| {
                bencher.iter_custom(|n_passes| {
                    let first = times.len();
                    times.extend((0..n_passes).map(|_| pass()));
                    times[first..].iter().sum()
                });
            });
        group.finish();
        times.sort_unstable();
        times
            .get(times.len() / 2)
            .map(|time| time.as_secs_f64() * 1e6)
    }

    /// Adds a line to the table.
    pub fn report(&mut self, name: &str, ours: Option<f64>, peer: Option<f64>) {
        if let (Some(ours), Some(peer)) = (ours, peer) {
            writeln!(self.table, "{name} {ours:.2} {peer:.2} {:.2}", peer / ours).unwrap();
        }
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
