//! What one line of a test runner or a build system says, in terms that are the same for all of them.
//!
//! Tests nest in three levels. An *outer* test is one of autopkgtest's, and may run a whole suite. A *test* is a job of
//! its own, as under CTest. A *case* is a function that a framework such as pytest calls inside one job.

pub enum Event {
    /// The output that follows is this test's.
    Start(String),
    StartOuter(String),
    /// CTest has started a test, and puts this number before each line of its output.
    StartNumbered(u32, Option<String>),
    Result(Outcome),
    /// The output that follows is that of the latest result, if that is at most this many lines back.
    OutputFollows(u64),
    /// The output that follows is no longer the latest test's.
    End,
    /// The output that follows may repeat what was already printed.
    Echo,
    /// Each test that only ended badly, and that the summary did not list, was expected to fail.
    RestWasExpected,
    StartCase(String),
    EndCase,
    /// The case's name and message. Its output follows, until the next event.
    CaseFailed(String, Option<String>),
    /// Whether the headings that follow are those of failed cases.
    FailedCasesFollow(bool),
    /// This case's output follows.
    CaseHeading(String),
    /// An exception, which says why the latest case failed.
    Exception(String),
    /// A step of the build failed, which names no test.
    StepFailed(Step),
    /// A line that would otherwise be taken for something else.
    Nothing,
}

/// A test's result.
#[derive(Clone, Default)]
pub struct Outcome {
    /// `None` for the test that started last.
    pub name: Option<String>,
    /// CTest's number for it.
    pub number: Option<u32>,
    pub verdict: TestStatus,
    pub status: Option<i32>,
    pub signal: Option<&'static str>,
    pub signal_number: Option<i32>,
    pub message: Option<String>,
    /// How many of the lines before it may be its output, if its start was not printed.
    pub reach: u64,
    pub output_follows: bool,
    pub level: Level,
    /// Other programs print such lines too, so it counts only next to another result.
    pub needs_company: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestStatus {
    /// It was still running when the log ended, or when another test began.
    #[default]
    Unfinished,
    /// It passed, was skipped or failed as expected.
    Accepted,
    /// It ended badly, and only the summary says whether that was expected.
    Unjudged,
    Failed,
    TimedOut,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Level {
    Outer,
    #[default]
    Test,
    /// A case if it stands in another test's output, and otherwise a test.
    TestOrCase,
}

pub struct Step {
    pub runs_tests: bool,
    pub message: String,
    pub status: Option<i32>,
}
