//! What goes to a program, and how it is started.

/// What a scenario asks of a program.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub ranks: u32,
    pub min_size: Option<u64>,
    pub max_size: Option<u64>,
    pub iterations: Option<u64>,
    /// The scenario's own `args`.
    pub args: Vec<String>,
}

/// How to start a program for a [`Request`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    pub args: Vec<String>,
    /// Files to write into each rank's working directory first, by name.
    pub inputs: Vec<(String, String)>,
    /// What was asked for and this version of the program cannot do.
    pub notes: Vec<String>,
}
