//! The *chance* of a condition: the probability that random failures would fit it as well (Fisher's exact test, over
//! attempts), times the number of conditions that are as simple. Both factors are extreme, so they are logarithms.

use itertools::{Itertools, iproduct};
use statrs::distribution::{ChiSquared, ContinuousCDF};
use statrs::function::factorial::ln_binomial;

use super::table::Column;
use super::trials::Tally;

/// The significance level of the chi-squared test for whether cases fail at different rates.
const UNLIKE: f64 = 0.05;
/// That of the test for whether one case fails more often than another.
const MORE_FREQUENT: f64 = 0.05;
pub const MOST_TERMS: usize = 4;
/// A longer condition explains nothing to a person.
const LONGEST: usize = 64;

/// How many conditions the run's columns allow, by their number of terms and their length.
pub struct Conditions([[f64; LONGEST + 1]; MOST_TERMS + 1]);

/// The number of words that name `chosen` of a key's values: either those values, or "all but" and the others.
pub fn length(chosen: usize, of: usize) -> usize {
    chosen.min(of - chosen + 1)
}

impl Conditions {
    pub fn over(columns: &[Column]) -> Self {
        let mut counts = [[0.0; LONGEST + 1]; MOST_TERMS + 1];
        counts[0][0] = 1.0;
        // Keys that divide the cases in the same way count once.
        for column in columns.iter().unique_by(|column| &column.cells) {
            let values = column.values.len();
            let most = values - usize::from(column.cells.iter().all(Option::is_some));
            let before = counts;
            for chosen in (1..=most).filter(|chosen| length(*chosen, values) <= LONGEST) {
                let (own, ways) =
                    (length(chosen, values), ln_binomial(values as u64, chosen as u64).exp());
                for (terms, rest) in iproduct!(0..MOST_TERMS, 0..=LONGEST - own) {
                    counts[terms + 1][rest + own] += before[terms][rest] * ways;
                }
            }
        }
        for lengths in &mut counts {
            (1..=LONGEST).for_each(|length| lengths[length] += lengths[length - 1]);
        }
        Self(counts)
    }

    /// The logarithm of the chance of a condition of this size that separates `inside` from `outside`.
    pub fn ln_chance(&self, terms: usize, length: usize, inside: Tally, outside: Tally) -> f64 {
        if length > LONGEST {
            return f64::INFINITY;
        }
        let as_simple: f64 = self.0[1..=terms].iter().map(|lengths| lengths[length]).sum();
        as_simple.max(1.0).ln() + ln_fisher(inside, outside)
    }
}

/// Whether one case fails significantly more often than another. Each is its failed attempts and all its attempts.
pub fn is_more_frequent(one: (u32, u32), other: (u32, u32)) -> bool {
    let tally = |(failed, of): (u32, u32)| Tally::of_case(failed.min(of).into(), of.into());
    one.1 > 0 && other.1 > 0 && ln_fisher(tally(one), tally(other)) < MORE_FREQUENT.ln()
}

/// The chance that at least so many of the failures fall inside. It is exact where all of them do,
/// and otherwise errs upwards.
fn ln_fisher(inside: Tally, outside: Tally) -> f64 {
    let scale = dispersion([inside, outside]);
    let [(failed_in, passed_in), (failed_out, passed_out)] = [inside, outside].map(|side| {
        let scaled = |attempts: u64| (attempts as f64 / scale).round() as u64;
        (scaled(side.failed_attempts), scaled(side.attempts - side.failed_attempts))
    });
    let (within, without) = (failed_in + passed_in, failed_out + passed_out);
    let exactly = ln_binomial(within, failed_in) + ln_binomial(without, failed_out)
        - ln_binomial(within + without, failed_in + failed_out);
    // Each further term of the tail is smaller than the one before by at least this ratio.
    let ratio =
        passed_in as f64 * failed_out as f64 / ((failed_in + 1) as f64 * (passed_out + 1) as f64);
    if ratio < 1.0 { (exactly - (1.0 - ratio).ln()).min(0.0) } else { 0.0 }
}

/// How many attempts are worth one independent trial (Pearson's statistic over its degrees of
/// freedom). It is 1 where the cases of each side fail at one rate, and all of a case's attempts where
/// some always fail and others never, so that repeating a case cannot make a coincidence significant.
fn dispersion(sides: [Tally; 2]) -> f64 {
    let mixed = sides.into_iter().filter(|side| side.failing > 0 && !side.always_fails());
    let (mut statistic, mut freedom, mut all) = (0.0, 0, Tally::default());
    for side in mixed {
        let rate = side.rate();
        statistic += (side.squares - side.failed_attempts as f64 * rate) / (rate * (1.0 - rate));
        freedom += side.cases - 1;
        all = all + side;
    }
    if freedom == 0 || ChiSquared::new(freedom as f64).is_ok_and(|law| law.sf(statistic) > UNLIKE) {
        return 1.0;
    }
    (statistic / freedom as f64).min(all.attempts as f64 / all.cases as f64).max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cases(failing: usize, of: usize, attempts: u64) -> Tally {
        (0..of).map(|case| Tally::of_case(attempts * u64::from(case < failing), attempts)).sum()
    }

    #[test]
    fn the_chance_is_fishers_and_never_below_it() {
        let chance = |inside, outside| ln_fisher(inside, outside).exp();
        assert!((chance(cases(6, 6, 1), cases(0, 6, 1)) - 1.0 / 924.0).abs() < 1e-9);
        // Fisher's tea-tasting experiment, with one cup wrong: 17 in 70.
        assert!((17.0 / 70.0..0.25).contains(&(chance(cases(3, 4, 1), cases(1, 4, 1)) + 1e-9)));
        assert_eq!(chance(cases(1, 4, 1), cases(3, 4, 1)), 1.0);
    }

    #[test]
    fn repeating_cases_that_always_or_never_fail_adds_nothing_to_a_partial_fit() {
        let once = ln_fisher(cases(3, 6, 1), cases(0, 6, 1));
        assert!((ln_fisher(cases(3, 6, 50), cases(0, 6, 50)) - once).abs() < 1e-9);
    }
}
