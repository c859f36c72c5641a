//! The order among a suite's tests: those that wait for others, and those that take turns.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::model::Verdict;
use crate::plan::{Case, Executable, InSuite};

/// The tests of this run, by their suite's key and their name. A test has a case for each transport.
pub struct Order<'a>(HashMap<(Arc<str>, String), Vec<Outcome<'a>>>);

struct Outcome<'a> {
    id: &'a str,
    finished: CancellationToken,
    verdict: Cell<Verdict>,
}

impl<'a> Order<'a> {
    /// `settled` are the cases that had finished before the run was resumed.
    pub fn new(due: &[&'a Case], settled: &[(&'a Case, Verdict)]) -> Self {
        let cases = due.iter().chain(settled.iter().map(|(case, _)| case));
        let outcomes = cases.filter(|case| case.is_to_run()).filter_map(|case| {
            let InSuite { key, test, .. } = case.in_suite.as_ref()?;
            let outcome = Outcome {
                id: &case.id,
                finished: CancellationToken::new(),
                verdict: Cell::default(),
            };
            Some(((Arc::clone(key), test.name.clone()), outcome))
        });
        let order = Self(outcomes.into_group_map());
        settled.iter().for_each(|(case, verdict)| order.finish(case, *verdict));
        order
    }

    fn of(&self, suite: &InSuite, name: &str) -> impl Iterator<Item = &Outcome<'a>> {
        self.0.get(&(Arc::clone(&suite.key), name.to_owned())).into_iter().flatten()
    }

    /// Waits for the tests that come first. The error says why this one is not to run.
    pub async fn wait(&self, case: &Case) -> Result<(), String> {
        let Some(suite) = &case.in_suite else { return Ok(()) };
        let order = &suite.test.order;
        for earlier in order.after.iter().flat_map(|name| self.of(suite, name)) {
            earlier.finished.cancelled().await;
        }
        let has_not_passed =
            |name: &&String| self.of(suite, name).any(|it| it.verdict.get() != Verdict::Passed);
        match order.setups.iter().find(has_not_passed) {
            Some(name) => Err(format!("its fixture is not set up, since {name} did not pass")),
            None => Ok(()),
        }
    }

    pub fn finish(&self, case: &Case, verdict: Verdict) {
        let Some(suite) = &case.in_suite else { return };
        for outcome in self.of(suite, &suite.test.name).filter(|outcome| outcome.id == case.id) {
            outcome.verdict.set(verdict);
            outcome.finished.cancel();
        }
    }
}

/// Locks by name, each of which is made when it is first asked for.
#[derive(Default)]
pub struct Locks(RefCell<HashMap<String, Arc<Mutex<()>>>>);

impl Locks {
    pub fn named(&self, name: String) -> Arc<Mutex<()>> {
        Arc::clone(self.0.borrow_mut().entry(name).or_default())
    }

    /// The one that a test holds while it runs. Listed tests that share a directory take turns too.
    pub fn of_test(&self, case: &Case) -> Option<Arc<Mutex<()>>> {
        let (test, work) = (&case.in_suite.as_ref()?.test, case.work()?);
        let name = test.lock.as_ref().or(work.directory.as_ref())?;
        let build = if let Executable::Built { recipe, .. } = &*work.executable {
            &recipe.key[..]
        } else {
            ""
        };
        Some(self.named(format!("{} {build} {name}", work.nodes[0].host)))
    }
}
