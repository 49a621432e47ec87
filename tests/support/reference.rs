//! What a row's probabilities are, in plain f64: the specification that the fast path is held to.

pub struct Reference {
    pub logprobs: Vec<f64>,
    /// Every token, masked ones too: higher logit first, then lower id.
    pub order: Vec<usize>,
}

impl Reference {
    pub fn new(logits: &[f32]) -> Self {
        let mut order: Vec<usize> = (0..logits.len()).collect();
        order.sort_by(|&a, &b| logits[b].partial_cmp(&logits[a]).unwrap());
        let logits: Vec<f64> = logits.iter().map(|&logit| logit.into()).collect();
        let logprobs = log_softmax(&logits);
        Self { logprobs, order }
    }

    pub fn top(&self, k: usize) -> Vec<usize> {
        let unmasked = self
            .order
            .iter()
            .filter(|&&id| self.logprobs[id].is_finite());
        unmasked.copied().take(k).collect()
    }

    pub fn rank(&self, id: usize) -> usize {
        1 + self.order.iter().position(|&other| other == id).unwrap()
    }
}

pub fn log_softmax(logits: &[f64]) -> Vec<f64> {
    let max = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let log_mass = logits
        .iter()
        .map(|logit| (logit - max).exp())
        .sum::<f64>()
        .ln();
    logits.iter().map(|logit| logit - max - log_mass).collect()
}

pub fn entropy(logprobs: &[f64]) -> f64 {
    let unmasked = logprobs.iter().filter(|logprob| logprob.is_finite());
    unmasked.map(|logprob| -logprob * logprob.exp()).sum()
}

pub fn tolerance(logprob: f64) -> f64 {
    5e-6 + 3e-7 * logprob.abs()
}

#[track_caller]
pub fn assert_logprob(found: f32, expected: f64) {
    let is_right = if expected.is_finite() {
        let expected = expected.max(f32::MIN.into());
        found <= 0.0 && (f64::from(found) - expected).abs() <= tolerance(expected)
    } else {
        found == f32::NEG_INFINITY
    };
    assert!(is_right, "the logprob is {found}, not {expected}");
}
