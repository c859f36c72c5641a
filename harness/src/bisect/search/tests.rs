//! Plants a change among made-up builds, and looks for it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const AT_THE_ENDS: u32 = 10;

struct PlanContext {
    direction: Direction,
    /// The first build that has the change.
    change: usize,
    untestable: Vec<bool>,
    rate: f64,
    dice: fastrand::Rng,
}

impl PlanContext {
    fn new(builds: usize, change: usize, direction: Direction) -> Self {
        let dice = fastrand::Rng::with_seed(1);
        Self { direction, change, untestable: vec![false; builds], rate: 1.0, dice }
    }

    fn attempt(&mut self, build: usize) -> BuildStatus {
        if self.untestable[build] {
            return BuildStatus::Untestable;
        }
        let is_bad = (build >= self.change) == (self.direction == Direction::Regression);
        let fails = is_bad && self.dice.f64() < self.rate;
        BuildStatus::Tried { failed: fails.into(), passed: (!fails).into() }
    }

    /// With the number of trials after the ends. `None` if the bad end never failed.
    fn bisect(&mut self, confidence: f64) -> Option<(Bracket, usize)> {
        let builds = self.untestable.len();
        let mut search = Search::new(builds, self.direction, confidence);
        for (end, _) in [0, builds - 1].into_iter().cartesian_product(0..AT_THE_ENDS) {
            search.note(end, self.attempt(end));
        }
        let mut trials = 0;
        while let Some(Step { build, attempts }) = search.next() {
            trials += 1;
            for _ in 0..attempts {
                let status = self.attempt(build);
                search.note(build, status);
                if status.counts().1 == 0 {
                    break;
                }
            }
        }
        Some((search.bracket()?, trials))
    }
}

fn worlds() -> impl Strategy<Value = (usize, usize, Direction)> {
    let direction = prop_oneof![Just(Direction::Regression), Just(Direction::Fix)];
    (2..600usize).prop_flat_map(move |builds| (Just(builds), 1..builds, direction.clone()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_steady_failure_is_found_in_few_trials((builds, change, direction) in worlds()) {
        let (bracket, trials) = PlanContext::new(builds, change, direction).bisect(0.99).unwrap();
        prop_assert_eq!((bracket.before, bracket.after), (change - 1, change));
        prop_assert!(bracket.confidence >= 0.99);
        prop_assert!(trials <= builds.ilog2() as usize + 3, "{} trials", trials);
    }

    #[test]
    fn only_untestable_builds_are_left_in_the_range(
        (builds, change, direction) in worlds(), share in 0.0..0.6, seed: u64,
    ) {
        let (mut world, mut dice) = (PlanContext::new(builds, change, direction), fastrand::Rng::with_seed(seed));
        world.untestable[1..builds - 1].fill_with(|| dice.f64() < share);
        let (Bracket { before, after, .. }, _) = world.bisect(0.99).unwrap();
        prop_assert!(before < change && change <= after);
        let left = world.untestable[before + 1..after].iter().counts();
        prop_assert!(!left.contains_key(&false) || left[&true] >= MOST_UNTESTABLE);
    }
}

#[test]
fn a_long_run_of_broken_builds_is_not_walked_through() {
    let mut world = PlanContext::new(1000, 500, Direction::Regression);
    world.untestable[300..700].fill(true);
    let (bracket, trials) = world.bisect(0.99).unwrap();
    assert_eq!((bracket.before, bracket.after), (299, 700));
    assert!(trials < 40, "{trials} trials");
}

#[test]
fn an_intermittent_failure_is_misplaced_no_more_often_than_is_stated() {
    let mut dice = fastrand::Rng::with_seed(2);
    for (rate, confidence) in [(0.15, 0.9), (0.3, 0.99), (0.7, 0.9), (0.7, 0.99)] {
        let answers = (0..1000).filter_map(|_| {
            let change = dice.usize(1..100);
            let mut world = PlanContext::new(100, change, Direction::Fix);
            (world.rate, world.dice) = (rate, dice.fork());
            let (bracket, _) = world.bisect(confidence)?;
            assert!(bracket.confidence >= confidence);
            Some(bracket.after == change)
        });
        let answers = answers.collect_vec();
        let right =
            answers.iter().filter(|is_right| **is_right).count() as f64 / answers.len() as f64;
        assert!(answers.len() > 700 && right >= confidence, "rate {rate}: {right} were right");
    }
}

#[test]
fn a_lucky_pass_is_tried_again_and_then_overturned() {
    let mut search = Search::new(5, Direction::Regression, 0.99);
    for (build, failed, passed) in [(0, 0, 10), (4, 3, 7), (2, 0, 2), (3, 1, 0)] {
        search.note(build, BuildStatus::Tried { failed, passed });
    }
    assert_eq!(search.next().map(|step| step.build), Some(2));
    search.note(2, BuildStatus::Tried { failed: 1, passed: 0 });
    assert_eq!(search.next().map(|step| step.build), Some(1));
}

#[test]
fn inserted_builds_are_searched_in_either_direction() {
    let (good, bad) =
        (BuildStatus::Tried { failed: 0, passed: 9 }, BuildStatus::Tried { failed: 9, passed: 0 });
    for (direction, statuses) in
        [(Direction::Regression, [good, bad, bad]), (Direction::Fix, [bad, good, good])]
    {
        let mut search = Search::new(3, direction, 0.9);
        statuses.into_iter().enumerate().for_each(|(build, status)| search.note(build, status));
        search.insert(1, 3);
        assert_eq!(search.bracket().map(|bracket| (bracket.before, bracket.after)), Some((0, 4)));
    }
}
