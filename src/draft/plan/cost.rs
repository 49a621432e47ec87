//! How a step's time depends on its rows, learned from the host's reports.
//!
//! A step's time is a *baseline*, which drifts with the context's length and the machine's load,
//! times a *shape* that depends on the rows. Both are medians of recent logarithms, because a
//! stall now and then must not stop drafting.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use triomphe::Arc;

use crate::error::ensure;
use crate::memory::try_arc;
use crate::sort::SortCompactly;
use crate::{MAX_ROWS, Result};

/// Up to here each number of rows is measured apart: CPU kernels have their favourites.
const N_EXACT: usize = 34;
/// After those, each is a quarter larger than the last, up to `MAX_ROWS`.
const N_KNOTS: usize = N_EXACT + 47;

const KNOTS: [usize; N_KNOTS] = {
    let (mut knots, mut i) = ([1; N_KNOTS], 1);
    while i < N_KNOTS {
        knots[i] = if i < N_EXACT {
            i + 1
        } else {
            knots[i - 1] * 5 / 4
        };
        i += 1;
    }
    knots
};
const _: () = assert!(KNOTS[N_KNOTS - 1] >= MAX_ROWS);

/// What one more row is taken to add, as a share of a row's time, where nothing is measured. It
/// is low enough that a confident draft gets tried, and so measured.
const ASSUMED_SLOPE: f64 = 0.25;

/// By its remainder of four, the share of its last two rows' time that an untried size may save.
const HOPE: [f64; 4] = [0.5, 0.0, 0.25, 0.0];

/// A batch this large, and twice any that was measured, holds a prompt. Backends have other kernels
/// for those, so a further row is taken to cost half as much.
const LEAST_PROMPT_ROWS: f64 = 64.0;

/// A knot with this many samples can be trusted to tell the baseline.
const N_SETTLED: usize = 3;

/// The time of a step by its number of rows, for one model on one machine. Clones are the same
/// curve, and any number of threads may use it.
#[derive(Clone, Debug, Default)]
pub struct CostCurve(Arc<Mutex<Measured>>);

#[derive(Debug)]
struct Measured {
    knots: [Knot; N_KNOTS],
    baselines: Recent,
    n_reports: u64,
    last_knot: usize,
    /// The latest to have two steps in a row.
    usual_knot: usize,
    shape: Shape,
}

#[derive(Clone, Copy, Debug, Default)]
struct Knot {
    samples: Recent,
    last_report: u64,
    /// Those of forgotten samples too.
    n_reports: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Recent {
    values: [f64; 5],
    len: usize,
}

/// The time at each knot, in no particular unit.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    times: [f64; N_KNOTS],
    /// How many samples each of the first rests on.
    n_samples: [u8; N_EXACT],
    /// Those of the latest step that was reported.
    pub(super) last_rows: usize,
}

impl CostCurve {
    /// A curve with no reports: each row after the first adds a quarter.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn try_new() -> Result<Self> {
        try_arc(Mutex::default()).map(Self)
    }

    /// Tells how long a step took, with all the rows that were decoded together.
    pub fn report(&self, n_rows: usize, time: Duration) -> Result<()> {
        check_rows(n_rows)?;
        ensure!(
            !time.is_zero(),
            "the time is 0; it must be at least a nanosecond"
        );
        self.lock().add(n_rows, time.as_secs_f64());
        Ok(())
    }

    /// The time expected for a step, as a multiple of that of one row.
    pub fn relative_cost(&self, n_rows: usize) -> Result<f64> {
        check_rows(n_rows)?;
        let shape = self.shape();
        Ok(shape.at(n_rows) / shape.at(1))
    }

    /// Forgets every report.
    pub fn reset(&self) {
        *self.lock() = Measured::default();
    }

    pub(in crate::draft) fn shape(&self) -> Shape {
        self.lock().shape
    }

    pub(in crate::draft) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    // Any samples are valid ones, so a panic cannot spoil them.
    fn lock(&self) -> MutexGuard<'_, Measured> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn check_rows(n_rows: usize) -> Result<()> {
    ensure!(
        (1..=MAX_ROWS).contains(&n_rows),
        "n_rows is {n_rows}; it must be in [1, {MAX_ROWS}]"
    );
    Ok(())
}

impl Default for Measured {
    fn default() -> Self {
        Self {
            knots: [Knot::default(); N_KNOTS],
            baselines: Recent::default(),
            n_reports: 0,
            last_knot: 0,
            usual_knot: 0,
            shape: Shape::through(&[(1.0, 1.0)], [0; _], 1),
        }
    }
}

impl Measured {
    fn add(&mut self, n_rows: usize, seconds: f64) {
        let index = KNOTS.partition_point(|&knot| knot < n_rows);
        let log_time = (seconds * self.shape.times[index] / self.shape.at(n_rows)).ln();
        let baseline = self.baselines.median().unwrap_or(0.0);
        let knot = &mut self.knots[index];
        let settled = knot
            .samples
            .median()
            .filter(|_| knot.samples.len >= N_SETTLED);
        if index == self.last_knot {
            self.usual_knot = index;
        }
        // The usual size tells the baseline, and the others are measured against it. Its first step
        // after another size is slow, since a host builds its graph again. As a sample, that would
        // raise it a little each time, until any draft looked cheap.
        if settled.is_none() || index != self.usual_knot {
            knot.samples.push(log_time - baseline);
        }
        if let Some(shape) = settled {
            self.baselines.push(log_time - shape);
        }
        self.n_reports += 1;
        knot.n_reports = knot.n_reports.saturating_add(1);
        (knot.last_report, self.last_knot) = (self.n_reports, index);

        let (mut points, mut n_points) = ([(0.0, 0.0); N_KNOTS], 0);
        for (knot, n_rows) in self.knots.iter_mut().zip(KNOTS) {
            // A size that seemed slow is never chosen again, so it has to be forgotten to be
            // retried; the sooner, the less evidence there has been.
            let lifespan = 32 << (2 * knot.n_reports.min(N_SETTLED));
            if self.n_reports - knot.last_report > lifespan {
                knot.samples = Recent::default();
            }
            if let Some(log_time) = knot.samples.median() {
                points[n_points] = (n_rows as f64, log_time.clamp(-100.0, 100.0).exp());
                n_points += 1;
            }
        }
        let n_samples = std::array::from_fn(|i| self.knots[i].samples.len as u8);
        self.shape = Shape::through(&points[..n_points], n_samples, n_rows);
    }
}

impl Recent {
    fn push(&mut self, value: f64) {
        self.values.rotate_right(1);
        self.values[0] = value;
        self.len = self.values.len().min(self.len + 1);
    }

    /// Of two, the lower: noise only ever adds time.
    fn median(mut self) -> Option<f64> {
        self.values[..self.len].sort_compactly_by(f64::total_cmp);
        Some(self.values[self.len.checked_sub(1)? / 2])
    }
}

impl Shape {
    /// Straight lines between the measured (rows, time), which are in order and not empty.
    ///
    /// Beyond them it errs low on both sides, since a size is measured only once it is chosen. A
    /// reply that drafts from its first step would otherwise never learn that a plain step is cheap.
    pub(super) fn through(
        points: &[(f64, f64)],
        n_samples: [u8; N_EXACT],
        last_rows: usize,
    ) -> Self {
        let (first, last) = (points[0], points[points.len() - 1]);
        let slope_from = |from: (f64, f64)| (last.1 - from.1) / (last.0 - from.0);
        // One row has kernels of its own, and near sizes differ by little more than noise.
        let far = points.iter().rfind(|p| p.0 > 1.0 && 2.0 * p.0 <= last.0);
        let hoped = 2.0 * ASSUMED_SLOPE * last.1 / (1.0 + last.0);
        let slope = match (far, points) {
            (Some(&far), _) => slope_from(far).clamp(0.0, last.1 / last.0),
            (None, [_]) => hoped,
            (None, _) => slope_from(first).clamp(0.0, hoped),
        };
        let bend = LEAST_PROMPT_ROWS.max(2.0 * last.0);
        let times = KNOTS.map(|n_rows| {
            let n_rows = n_rows as f64;
            match points.partition_point(|point| point.0 < n_rows) {
                0 => first.1 * n_rows / first.0,
                i if i == points.len() => {
                    last.1 + slope * (n_rows - last.0 - 0.5 * (n_rows - bend).max(0.0))
                }
                i => between(points[i - 1], points[i], n_rows),
            }
        });
        Self {
            times,
            n_samples,
            last_rows,
        }
    }

    /// The time to plan with. Kernels take rows in twos and fours, but a straight line never makes
    /// an unmeasured size look better than its neighbours. So such sizes get the benefit of the
    /// doubt, until they are settled.
    pub(super) fn hoped(&self, n_rows: usize) -> f64 {
        let time = self.at(n_rows);
        match self.n_samples.get(n_rows - 1).map(|&n| usize::from(n)) {
            Some(n_samples) if n_samples < N_SETTLED && n_rows > 2 => {
                let hope = HOPE[n_rows % 4] / (1 + n_samples) as f64;
                time - hope * (time - self.at(n_rows - 2)).max(0.0)
            }
            _ => time,
        }
    }

    pub(super) fn at(&self, n_rows: usize) -> f64 {
        let i = KNOTS
            .partition_point(|&knot| knot < n_rows)
            .clamp(1, N_KNOTS - 1);
        let point = |i: usize| (KNOTS[i] as f64, self.times[i]);
        between(point(i - 1), point(i), n_rows as f64)
    }
}

fn between(low: (f64, f64), high: (f64, f64), x: f64) -> f64 {
    let share = (x - low.0) / (high.0 - low.0);
    low.1 * (1.0 - share) + high.1 * share
}
