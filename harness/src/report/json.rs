//! `run.json`. Cases stream from the journal, so a large run is never in memory.

use std::io::Write;

use indexmap::IndexSet;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::AnalysedRun;
use crate::compare::Comparison;
use crate::model::{CaseResult, FORMAT, HostFacts, Inputs};
use crate::patterns::Pattern;
use crate::store::{Run, SCHEMA_FILE};

#[derive(Serialize, JsonSchema)]
#[schemars(title = "A run of the MPI regression harness")]
struct Document<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    format: u32,
    complete: bool,
    harness: &'a str,
    #[schemars(with = "String")]
    started: jiff::Timestamp,
    #[schemars(with = "Option<String>")]
    finished: Option<jiff::Timestamp>,
    inputs: &'a Inputs,
    hosts: Vec<&'a HostFacts>,
    #[serde(serialize_with = "cases")]
    #[schemars(with = "Vec<CaseResult>")]
    cases: &'a Run,
    notes: &'a IndexSet<String>,
    patterns: &'a [Pattern],
    #[serde(skip_serializing_if = "Option::is_none")]
    comparison: Option<&'a Comparison>,
}

pub fn write(analysed: &AnalysedRun, file: &mut dyn Write) -> anyhow::Result<()> {
    let run = &analysed.run;
    let document = Document {
        schema: SCHEMA_FILE,
        format: FORMAT,
        complete: run.is_complete(),
        harness: &run.header.harness,
        started: run.header.started,
        finished: run.finished,
        inputs: &run.header.inputs,
        hosts: run.hosts.values().collect(),
        cases: run,
        notes: &run.notes,
        patterns: &analysed.patterns,
        comparison: analysed.comparison.as_ref(),
    };
    serde_json::to_writer_pretty(&mut *file, &document)?;
    Ok(writeln!(file)?)
}

pub fn schema() -> String {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    format!("{:#}\n", generator.into_root_schema_for::<Document>().as_value())
}

fn cases<S: Serializer>(run: &Run, serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    for case in run.cases() {
        list.serialize_element(&case.map_err(S::Error::custom)?)?;
    }
    list.end()
}
