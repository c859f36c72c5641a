//! Gives functions and lines to the addresses that the PMPI shim recorded, with the host's `addr2line`.

use itertools::Itertools;
use regex::regex;

use super::attempt::Attempt;
use crate::diagnosis::job::RankRecord;
use crate::diagnosis::shim::CodeAddress;
use crate::model::Frame;
use crate::support::script::Script;
use crate::support::text::file_name;

impl Attempt<'_> {
    /// The frames at an address: those that were inlined, and then the function that holds them. The one frame has
    /// no function if the host has no `addr2line`, or the file no symbols.
    pub async fn frames_at(&self, record: &RankRecord, at: &CodeAddress) -> Vec<Frame> {
        let address = format!("{:#x}", at.in_file);
        let root = self.sysroot().unwrap_or_default();
        let script = Script::new().call("reply_functions", [&at.path, root, &address]);
        let reply = async { self.session(record.node).connection().await?.request(script).await };
        let text = reply.await.ok().and_then(|reply| reply.parts().text("functions"));
        let module = Some(file_name(&at.path).to_owned());
        let unnamed = Frame { module, offset: Some(at.in_file), ..Frame::default() };
        let frame = |(function, source): (&str, &str)| {
            let function = function.split(" inlined at ").next().filter(|name| *name != "??");
            let source = regex!(r"^([^?:]+):([1-9]\d*)").captures(source);
            Frame {
                function: function.map(str::to_owned),
                file: source.as_ref().map(|found| file_name(&found[1]).to_owned()),
                line: source.and_then(|found| found[2].parse().ok()),
                ..unnamed.clone()
            }
        };
        let frames = text.unwrap_or_default().lines().tuples().map(frame).collect_vec();
        if frames.is_empty() { vec![unnamed] } else { frames }
    }

    /// The stack that a rank took of itself, in the layout of eu-stack. `None` if it took none.
    pub async fn own_stack(&self, record: &RankRecord) -> Option<String> {
        let (pid, stack) = (record.pid()?, &record.shim.stack);
        stack.first()?;
        let mut lines = vec![format!("PID {pid} - as the rank recorded it in its signal handler")];
        let highest_first = stack.iter().sorted_by_key(|at| std::cmp::Reverse(at.in_file));
        for last in highest_first.unique_by(|at| &at.path) {
            let (start, end) = (last.load_address, last.in_memory().saturating_add(1));
            lines.push(format!(
                "{start:#018x}-{end:#018x} {}\n  {}",
                file_name(&last.path),
                last.path
            ));
        }
        lines.push(format!("TID {pid}:"));
        let mut number = 0..;
        for at in stack {
            for (frame, number) in self.frames_at(record, at).await.into_iter().zip(&mut number) {
                let function = frame.function.unwrap_or_default();
                lines.push(
                    format!("#{number:<2} {:#018x} {function}", at.in_memory()).trim_end().into(),
                );
                lines.extend(
                    frame.file.zip(frame.line).map(|(file, line)| format!("    {file}:{line}")),
                );
            }
        }
        Some(lines.join("\n") + "\n")
    }
}
