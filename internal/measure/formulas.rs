//! The statistics themselves: rates, agreement between raters, time and cost. A figure that the
//! counts do not define is `None`, never 0 or NaN.

use serde::Serialize;

/// The 97.5th percentile of the normal distribution, for two-sided 95% intervals.
const Z: f64 = 1.959_963_984_540_054;

/// A share with its Wilson 95% interval, which stays honest for few cases and for shares near 0
/// or 1, where the textbook interval shrinks to nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Rate {
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub count: usize,
    pub of: usize,
}

impl Rate {
    pub fn is_all(self) -> bool {
        self.count == self.of
    }

    pub fn new(count: usize, of: usize) -> Self {
        let Some(value) = share(count, of) else {
            return Self::default();
        };
        let hits = count as f64;
        let n = of as f64;
        let centre = (hits + Z * Z / 2.0) / (n + Z * Z);
        let reach = Z * (hits * (1.0 - value) + Z * Z / 4.0).sqrt() / (n + Z * Z);
        Self {
            value: Some(value),
            // At the ends, rounding alone would put the share outside its own interval.
            low: Some(if count == 0 { 0.0 } else { centre - reach }),
            high: Some(if count == of { 1.0 } else { centre + reach }),
            count,
            of,
        }
    }
}

impl FromIterator<bool> for Rate {
    fn from_iter<I: IntoIterator<Item = bool>>(trials: I) -> Self {
        let mut count = 0;
        let mut of = 0;
        for is_hit in trials {
            count += usize::from(is_hit);
            of += 1;
        }
        Self::new(count, of)
    }
}

pub fn share(count: usize, of: usize) -> Option<f64> {
    ratio(count as f64, of as f64)
}

pub fn ratio(part: f64, whole: f64) -> Option<f64> {
    if whole > 0.0 { Some(part / whole) } else { None }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    if values.is_empty() {
        return None;
    }
    values.sort_by(f64::total_cmp);
    let lower = values[(values.len() - 1) / 2];
    let upper = values[values.len() / 2];
    Some(lower.midpoint(upper))
}

/// How often two raters said yes to the same things.
#[derive(Clone, Copy, Debug, Default)]
pub struct Crosstab {
    both: usize,
    first_only: usize,
    second_only: usize,
    neither: usize,
}

impl Crosstab {
    pub fn add(&mut self, first: bool, second: bool) {
        match (first, second) {
            (true, true) => self.both += 1,
            (true, false) => self.first_only += 1,
            (false, true) => self.second_only += 1,
            (false, false) => self.neither += 1,
        }
    }

    pub fn total(&self) -> usize {
        self.both + self.first_only + self.second_only + self.neither
    }

    pub fn agreement(&self) -> Option<f64> {
        share(self.both + self.neither, self.total())
    }

    /// Cohen's kappa: agreement beyond chance. Undefined if both always gave the same one answer.
    pub fn kappa(&self) -> Option<f64> {
        let [a, b, c, d] = self.cells();
        ratio(2.0 * (a * d - b * c), (a + b) * (b + d) + (a + c) * (c + d))
    }

    /// The correlation of the two raters. Undefined if either never varied.
    pub fn phi(&self) -> Option<f64> {
        let [a, b, c, d] = self.cells();
        let spread = (a + b) * (c + d) * (a + c) * (b + d);
        ratio(a * d - b * c, spread.sqrt())
    }

    fn cells(&self) -> [f64; 4] {
        [self.both, self.first_only, self.second_only, self.neither].map(|count| count as f64)
    }
}

/// How many independent voters are worth as much as `voters` whose errors correlate by `phi`.
pub fn effective_votes(voters: usize, phi: f64) -> Option<f64> {
    let k = voters as f64;
    let redundancy = 1.0 + (k - 1.0) * phi;
    // Errors that exactly cancel would be worth infinitely many; rounding must not hide that zero.
    if redundancy > 1e-9 { Some(k / redundancy) } else { None }
}

/// The time and money that a series of calls took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    pub median_seconds: Option<f64>,
    /// The sum of the costs that were reported; null if none was.
    pub cost_usd: Option<f64>,
    /// Answers that reported no cost, which `cost_usd` leaves out.
    pub unpriced: usize,
}

impl Usage {
    /// The cost of several series together. Their medians do not add up.
    pub fn total(parts: impl Iterator<Item = Self> + Clone) -> Self {
        let costs = parts.clone().filter_map(|part| part.cost_usd);
        Self {
            median_seconds: None,
            cost_usd: costs.reduce(|sum, cost| sum + cost),
            unpriced: parts.map(|part| part.unpriced).sum(),
        }
    }

    /// The cost of each of `results`, unless a part of the cost is unknown.
    pub fn cost_per(&self, results: usize) -> Option<f64> {
        if self.unpriced > 0 {
            return None;
        }
        ratio(self.cost_usd?, results as f64)
    }
}

/// Adds up to a [`Usage`].
#[derive(Debug, Default)]
pub struct Meter {
    seconds: Vec<f64>,
    cost_usd: Option<f64>,
    unpriced: usize,
}

impl Meter {
    pub fn add(&mut self, seconds: Option<f64>, cost_usd: Option<f64>) {
        self.seconds.extend(seconds);
        match cost_usd {
            Some(cost) => *self.cost_usd.get_or_insert(0.0) += cost,
            None => self.unpriced += 1,
        }
    }

    pub fn finish(self) -> Usage {
        Usage {
            median_seconds: median(self.seconds),
            cost_usd: self.cost_usd,
            unpriced: self.unpriced,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_close(actual: Option<f64>, expected: f64) {
        assert!((actual.unwrap() - expected).abs() < 1e-9, "{actual:?}");
    }

    fn table([both, first_only, second_only, neither]: [usize; 4]) -> Crosstab {
        Crosstab { both, first_only, second_only, neither }
    }

    /// From `proportion_confint(count, of, method="wilson")` in statsmodels 0.15.
    #[test]
    fn wilson_intervals_match_statsmodels() {
        for (count, of, low, high) in [
            (0, 1, 0.0, 0.7934506856),
            (1, 1, 0.2065493144, 1.0),
            (0, 20, 0.0, 0.1611251581),
            (19, 20, 0.7638688066, 0.9911185512),
            (20, 20, 0.8388748419, 1.0),
            (81, 263, 0.2552885199, 0.3662095770),
            (15, 148, 0.0623863995, 0.1604872417),
            (1, 29, 0.0061132143, 0.1717552188),
            (5000, 10000, 0.4902020618, 0.5097979382),
        ] {
            assert_close(Rate::new(count, of).low, low);
            assert_close(Rate::new(count, of).high, high);
        }
    }

    /// From `cohens_kappa` in statsmodels 0.15 and `pearsonr` in SciPy 1.17.
    #[test]
    fn kappa_and_phi_match_statsmodels_and_scipy() {
        for (cells, kappa, phi) in [
            ([20, 5, 10, 15], 0.4, 0.4082482905),
            ([45, 15, 25, 15], 0.1304347826, 0.1336306210),
            ([0, 7, 3, 0], -0.7241379310, -1.0),
            ([9, 0, 0, 4], 1.0, 1.0),
            ([1, 2, 3, 94], 0.2603550296, 0.2632513248),
        ] {
            assert_close(table(cells).kappa(), kappa);
            assert_close(table(cells).phi(), phi);
        }
        assert_close(table([0, 0, 6, 14]).kappa(), 0.0);
        assert_close(table([20, 5, 10, 15]).agreement(), 0.7);
    }

    #[test]
    fn nine_judges_at_the_published_correlation_are_worth_about_two() {
        assert_eq!(format!("{:.2}", effective_votes(9, 0.391).unwrap()), "2.18");
        assert_close(effective_votes(3, 0.0), 3.0);
        assert_close(effective_votes(3, 1.0), 1.0);
    }

    /// From `median` in NumPy.
    #[test]
    fn medians_match_numpy() {
        assert_close(median(vec![41.2, 3.0, 7.5]), 7.5);
        assert_close(median(vec![41.2, 3.0, 7.5, 12.0]), 9.75);
    }

    #[test]
    fn what_the_counts_do_not_define_is_none() {
        assert_eq!(Rate::new(0, 0).value, None);
        assert_eq!(Rate::new(0, 0).high, None);
        assert_eq!(table([0, 0, 0, 0]).agreement(), None);
        assert_eq!(table([0, 0, 0, 12]).kappa(), None);
        assert_eq!(table([0, 0, 6, 14]).phi(), None);
        assert_eq!(effective_votes(2, -1.0), None);
        assert_eq!(median(Vec::new()), None);
    }
}
