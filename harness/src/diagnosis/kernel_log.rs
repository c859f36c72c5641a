//! Picks out of a host's kernel log what concerns one job: its own processes, and the host as a whole.

use regex::regex;

use super::logs;
use crate::model::{Failure, FailureKind};

/// `pids` are the job's processes on that host. In a container the kernel logs other pids, so a line that one of
/// `failures` quotes is the job's too.
pub fn of_job(log: &str, pids: &[u32], failures: &[Failure]) -> String {
    let is_own = |pid: Option<u32>| pid.is_some_and(|pid| pids.contains(&pid));
    let is_quoted = |fault: &Failure| {
        fault.kernel_line.is_some() && failures.iter().any(|it| it.kernel_line == fault.kernel_line)
    };
    let is_wanted = |entry: &String| match logs::read(entry).failures.first() {
        // The host ran out of memory, whichever process it killed.
        Some(fault) => fault.kind == FailureKind::Oom || is_own(fault.pid) || is_quoted(fault),
        None => match process_named_by(message(entry)) {
            Some(pid) => is_own(pid.parse().ok()),
            None => !counts_unlogged_faults(message(entry)),
        },
    };
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    let entries = lines.chunk_by(|_, next| is_part_of_a_dump(message(next))).map(<[_]>::concat);
    entries.filter(is_wanted).collect()
}

/// A line without its time.
fn message(line: &str) -> &str {
    &line[regex!(r"^(\[[^\]]*\] ?)*").find(line).map_or(0, |time| time.end())..]
}

fn process_named_by(message: &str) -> Option<&str> {
    let found = regex!(r"^(?:[^\s\[]+\[(\d+)\]:? |\S+ \((\d+)\): |audit: .*? pid=(\d+))")
        .captures(message)?;
    found.iter().skip(1).flatten().next().map(|pid| pid.as_str())
}

fn counts_unlogged_faults(message: &str) -> bool {
    regex!(
        r"^(show_signal\w*|\w+_show_signal|do_trap|kauditd_printk_skb): \d+ callbacks suppressed"
    )
    .is_match(message)
}

/// The registers and the code that each architecture prints under a fault.
fn is_part_of_a_dump(message: &str) -> bool {
    regex!(
        r"(?x) ^(?: \s | $
          | (?: Code | CPU | Hardware\ name | Tainted | pstate | task | status | R[A-Z0-9]{2} | [FGC]S | AS | CR\d
              | x\d+ | r\d+ | pc | lr | sp | epc | [Ff]ailing\ address | User\ (?:PSW|GPRS|Code) ) \ * :
          | (?: pgd | epc | ra ) \ + =
          | \*pgd= | (?:PC|LR)\ is\ at | Fault\ in\ | Last\ Breaking-Event
        )"
    )
    .is_match(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+` marks what stays for the job whose pid is 7. Modelled on the kernel's format strings.
    const LOG: &str = "\
- [1.0] other[5]: segfault at 0 ip 0000000000401000 sp 00007ffe00000000 error 6 in other[400000+1000]
- [1.0] Code: 00 00 <c7> 00
- [1.1] show_signal_msg: 3 callbacks suppressed
+ [2.0] mlx5_core 0000:03:00.0 ib0: Link down
- [2.1] traps: other[70] trap invalid opcode ip:401000 sp:7ffe00000000 error:0 in other[400000+1000]
- [2.2] systemd-journald[300]: Time jumped backwards, rotating.
- [2.3] audit: type=1701 audit(1.0:2): auid=0 pid=5 comm=\"other\" sig=11
+ [2.4] app (7): drop_caches: 3
+ [3.0] Out of memory: Killed process 9 (other) total-vm:9kB
- [4.0] other[5]: unhandled level 2 translation fault (11) at 0x00000040, esr 0x92000006
- [4.0] [00000040] *pgd=0000000fb11de003
- [4.0] CPU: 6 PID: 5 Comm: other Not tainted
- [4.0] x29: 0000ffffc0000000 x28: 0000000000000000
+ [5.0] BUG: kernel NULL pointer dereference, address: 0000000000000008
+ [5.0] CPU: 1 PID: 5 Comm: other Tainted: G
+ [5.0] RIP: 0010:knem_copy+0x10/0x80 [knem]
- [6.0] User process fault: interruption code 0038 ilc:3 in other[1000000+1000]
- [6.0] Failing address: 0000000000000000 TEID: 0000000000000800
- [6.0] CPU: 1 PID: 5 Comm: other Not tainted
+ [7.0] User process fault: interruption code 0038 ilc:3 in app[1000000+1000]
+ [7.0] CPU: 1 PID: 7 Comm: app Not tainted
+ [8.0] app[7]: segfault at 10 ip 0000000000401000 sp 00007ffe00000000 error 6 in app[400000+1000]
+ [8.0] Code: 00 00 <c7> 40
";

    #[test]
    fn other_programs_lines_go_and_the_hosts_stay() {
        let marked = |marks: &'static [char]| -> String {
            LOG.split_inclusive('\n')
                .filter_map(|line| Some(&line.strip_prefix(marks)?[1..]))
                .collect()
        };
        assert_eq!(of_job(&marked(&['+', '-']), &[7], &[]), marked(&['+']));
    }

    #[test]
    fn in_a_container_the_quoted_line_stays() {
        let line =
            |pid| format!("[9.1] app[{pid}]: segfault at 0 ip 401000 sp 7ffe00000000 error 6\n");
        let failures = logs::read(&line(5007)).failures;
        assert_eq!(of_job(&(line(5006) + &line(5007)), &[7], &failures), line(5007));
    }
}
