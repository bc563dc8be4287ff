//! Made-up corpora and repeatable chance, for testing scores.

use std::sync::LazyLock;

use crate::measure::corpus::{Case, Corpus, Label};

/// `bad` bad cases, then `good` good ones.
pub fn cases(bad: usize, good: usize) -> Vec<&'static Case> {
    labelled(Label::Bad).take(bad).chain(labelled(Label::Good).take(good)).collect()
}

fn labelled(label: Label) -> impl Iterator<Item = &'static Case> {
    static STARTER: LazyLock<Corpus> = LazyLock::new(|| Corpus::load(None).unwrap());
    STARTER.cases.iter().filter(move |case| case.label == label).cycle()
}

/// A linear congruential generator, of which only the well-mixed high bits are used.
#[derive(Default)]
pub struct Dice(u64);

impl Dice {
    pub fn roll(&mut self, chance: f64) -> bool {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        f64::from((self.0 >> 32) as u32) < chance * f64::from(u32::MAX)
    }
}
