//! Runs the tests as Rust's own runner would. The difference is that a test which finds a part of the lab
//! missing can show as ignored, with the reason, where Rust's runner could only show it as passed.

use std::panic::resume_unwind;
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Completion, Trial};

/// A test that takes longer is named, since it may belong among the slow ones.
const LONG: Duration = Duration::from_secs(20);

pub struct Test {
    pub module: &'static str,
    pub name: &'static str,
    pub is_slow: bool,
    pub body: fn(),
}

inventory::collect!(Test);

/// `#[apply(test!)]` takes the place of `#[test]`. `#[apply(slow_test!)]` is for `lab/test --full`.
macro_rules! test {
    ($($function:tt)*) => { register! { false, $($function)* } };
}

macro_rules! slow_test {
    ($($function:tt)*) => { register! { true, $($function)* } };
}

macro_rules! register {
    ($is_slow:literal, $(#[$attribute:meta])* fn $name:ident() $body:block) => {
        $(#[$attribute])* fn $name() $body
        inventory::submit!(crate::runner::Test {
            module: module_path!(),
            name: stringify!($name),
            is_slow: $is_slow,
            body: $name,
        });
    };
}

struct NotRun(String);

/// Ends the calling test, which then shows as ignored.
pub fn not_run(why: impl Into<String>) -> ! {
    resume_unwind(Box::new(NotRun(why.into())))
}

pub fn run_all() -> ! {
    let mut trials: Vec<_> = inventory::iter::<Test>().map(trial).collect();
    trials.sort_by(|one, other| one.name().cmp(other.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn trial(test: &'static Test) -> Trial {
    let name = format!("{}::{}", test.module.trim_start_matches("end_to_end::"), test.name);
    let thread = std::thread::Builder::new().name(name.clone());
    let timed = move || {
        let started = Instant::now();
        (test.body)();
        if started.elapsed() > LONG && !test.is_slow {
            eprintln!("{}::{} took {:.0?}", test.module, test.name, started.elapsed());
        }
    };
    let run = move || match thread.spawn(timed).unwrap().join() {
        Ok(()) => Ok(Completion::Completed),
        Err(cause) => match cause.downcast::<NotRun>() {
            Ok(why) => Ok(Completion::ignored_with(why.0)),
            Err(_) => Err("it panicked; the message is above".into()),
        },
    };
    Trial::ignorable_test(name, run).with_ignored_flag(test.is_slow)
}
