//! What a failure usually means. A hint is experience, not proof, and is worded so.

use itertools::Itertools;

use crate::diagnosis::culprit;
use crate::model::{Failure, FailureKind};

pub const MEMLOCK: &str = "The network could not pin memory, usually because the memlock limit is \
    low. Read `ulimit -l` inside a launched rank, not in a login shell.";
pub const WRONG_LAUNCHER: &str = "The launcher and the program's MPI library probably come from \
    different installs. Compare `mpiexec --version` with `ldd` of the program.";
pub const OUT_OF_MEMORY: &str = "The node or the job's cgroup ran out of memory. Use fewer ranks a \
    node or smaller messages, or ask for more memory.";
const MISALIGNED: &str = "A misaligned access: data is read or written through a pointer that is \
    not a multiple of its type's size. x86 allows that; SPARC, MIPS and some ARM instructions do not.";
const SHARED_MEMORY: &str = "A mapped file had no page to give, usually because /dev/shm is small \
    or full, as in a container. Check `df /dev/shm` where the ranks run.";
const HEAP_DAMAGE: &str = "The heap was damaged earlier, by an overrun or a bad free. The stack \
    shows where that was noticed, not where it was done; AddressSanitizer or Valgrind finds the cause.";
const STACK_OVERFLOW: &str = "Probably a stack overflow, from endless recursion or large local \
    arrays. Check `ulimit -s` inside a launched rank.";
const LOST_PEER: &str = "This rank lost contact with another. The cause is usually that rank's \
    death, or else the network between them.";

/// Explains a failure from its message if that is a known one, else from its signal.
pub fn explain(failure: &Failure) -> Option<String> {
    if failure.kind == FailureKind::Oom {
        return Some(OUT_OF_MEMORY.to_owned());
    }
    let from_message = failure.message.as_deref().and_then(explain_message);
    from_message.map(str::to_owned).or_else(|| explain_signal(failure))
}

/// Whether a failure's message says only that another process went away. A cause of its own, which comes earlier in the
/// table, takes precedence.
pub fn blames_a_peer(failure: &Failure) -> bool {
    failure.message.as_deref().and_then(explain_message) == Some(LOST_PEER)
}

/// Explains an error or a warning from its words alone.
pub fn explain_message(message: &str) -> Option<&'static str> {
    let message = message.to_ascii_lowercase();
    let said = |phrases: &str| phrases.split('|').any(|phrase| message.contains(phrase));
    BY_MESSAGE.iter().find(|(phrases, _)| said(phrases)).map(|(_, hint)| *hint)
}

/// Phrases in lower case, of which any one suffices. The first row that fits wins.
#[rustfmt::skip]
const BY_MESSAGE: &[(&str, &str)] = &[
    ("misaligned address", MISALIGNED),
    ("stack-overflow|stack overflow", STACK_OVERFLOW),
    ("stack smashing|buffer overflow detected", "A buffer was overrun in or just below the blamed function."),
    ("-buffer-overflow|-buffer-underflow", "An access outside a buffer. Compare the count and datatype with the buffer's size."),
    ("use-after-", "Memory was used after its release, as when a buffer is freed before its request completes."),
    ("double free|double-free|free(): |malloc(): |realloc(): |munmap_chunk|corrupted |malloc_consolidate|sysmalloc", HEAP_DAMAGE),
    ("memlock|locked memory|create cq|create_cq|reg_mr|register memory", MEMLOCK),
    ("/dev/shm", SHARED_MEMORY),
    ("bad_alloc|out of memory|cannot allocate memory|unable to allocate|insufficient virtual memory", "An allocation failed. Check the node's memory and `ulimit -v`, and that no size has overflowed."),
    ("truncate", "A message was longer than the buffer posted for it: the ranks disagree on a count or a datatype."),
    ("connection reset|connection closed|socket closed|process failed|proc_failed|communication error with rank", LOST_PEER),
    ("retry exceeded|retry count exceeded|retry counter exceeded|work request flushed|completion with error 12|completion with error 5,", "The RDMA connection broke: the link went down, or the peer's node stopped answering. Check the port's state on both nodes with `ibv_devinfo`."),
    ("cq with status|completion with error|wqe[|(synd 0x", "The RDMA adapter refused a transfer. A length, protection or access error points to the buffer or its registration, and others to the adapter or its driver."),
    ("pmi_init|pmi2_init|pmix_init|pmi2 init|pmi_get|pmi_kvs", WRONG_LAUNCHER),
    ("gethostbyname|getaddrinfo", "A host's name does not resolve. Check /etc/hosts on every node."),
    ("addrinfo() failed|fi_getinfo|open_fabric", "libfabric found no usable provider. Run `fi_info` on the node, and check FI_PROVIDER."),
    ("invalid communicator|mpi_err_comm", "A bad communicator. If it is MPI_COMM_WORLD, the program was probably built with another MPI's mpi.h."),
    ("without mpi_finalize", "The process returned or called exit before MPI_Finalize, often on an error path."),
    ("mpi_abort", "The program chose to stop. Its reason is usually in the lines just before."),
];

fn explain_signal(failure: &Failure) -> Option<String> {
    let hint = match (failure.signal.as_deref()?, failure.code.as_deref()) {
        ("SIGKILL", _) => {
            "Killed from outside: by the out-of-memory killer, a batch system or a person. The \
             node's kernel log tells which."
        }
        ("SIGTERM" | "SIGINT" | "SIGHUP", _) => {
            "Stopped from outside, by a batch system, a time limit or a person."
        }
        ("SIGXCPU", _) => "The limit on processor time (`ulimit -t`) ran out.",
        ("SIGXFSZ", _) => "A file, perhaps a shared-memory segment, outgrew `ulimit -f`.",
        ("SIGSYS", _) => "A system call was refused, usually by a container's seccomp filter.",
        ("SIGILL", _) => {
            "An instruction that this processor lacks: usually the code was built for a newer one. \
             Compare its compiler flags with /proc/cpuinfo."
        }
        ("SIGFPE", Some("FPE_INTDIV")) => "An integer division by zero.",
        ("SIGFPE", None) => {
            "An integer division by zero, or a floating-point trap that the build enabled."
        }
        ("SIGFPE", Some(code)) if code.starts_with("FPE_FLT") => {
            "A floating-point trap that the build enabled, as with -ffpe-trap."
        }
        ("SIGBUS", Some("BUS_ADRALN")) => MISALIGNED,
        ("SIGBUS", Some("BUS_ADRERR")) => SHARED_MEMORY,
        ("SIGBUS", Some("BUS_MCEERR_AR" | "BUS_MCEERR_AO")) => {
            "A hardware memory error. Check the node."
        }
        ("SIGBUS", _) => {
            "Usually a small or full /dev/shm, or on SPARC, MIPS and ARM a misaligned access."
        }
        ("SIGSEGV" | "SIGABRT", _) if died_in_the_allocator(failure) => HEAP_DAMAGE,
        ("SIGSEGV", code) => return explain_segmentation_fault(failure, code),
        _ => return None,
    };
    Some(hint.to_owned())
}

fn explain_segmentation_fault(failure: &Failure, code: Option<&str>) -> Option<String> {
    /// Linux maps nothing below `vm.mmap_min_addr`, which is usually this.
    const LOWEST_MAPPING: u64 = 0x10000;
    /// MPICH's handles for MPI_COMM_WORLD and the built-in datatypes are integers from these up.
    const MPICH_HANDLES: [u64; 2] = [0x4400_0000, 0x4c00_0000];

    let address = failure.address.as_deref().and_then(|text| text.strip_prefix("0x"));
    let hint = match (address.and_then(|digits| u64::from_str_radix(digits, 16).ok()), code) {
        (Some(0), _) => "A null pointer was followed.",
        (Some(offset @ ..LOWEST_MAPPING), _) => {
            return Some(format!(
                "A null pointer plus an offset of {offset} bytes: usually a field of a structure \
                 that was never set up, or is already gone."
            ));
        }
        _ if recursed_without_end(failure) || faulted_at_the_stack_pointer(failure) => {
            STACK_OVERFLOW
        }
        (Some(address), _) if MPICH_HANDLES.contains(&(address & !0xfff)) => {
            "The address looks like an MPICH handle used as a pointer: code built for MPICH or \
             Intel MPI is probably running with Open MPI's library."
        }
        (_, Some("SI_KERNEL")) => {
            "A pointer that is no address at all: uninitialised or overwritten."
        }
        (_, Some("SEGV_ACCERR")) => {
            "The memory is mapped but forbids the access: a write to read-only data, an overrun \
             into a guard page, or a GPU buffer given to an MPI that cannot use one."
        }
        (Some(_), _) => {
            "A pointer to unmapped memory: an overrun, a freed buffer or a truncated pointer."
        }
        (None, _) => return None,
    };
    Some(hint.to_owned())
}

fn died_in_the_allocator(failure: &Failure) -> bool {
    let above = &failure.frames[..culprit::find(&failure.frames).unwrap_or(0)];
    above.iter().filter_map(|frame| frame.function.as_deref()).any(|function| {
        let name = function.rsplit('_').next().unwrap_or(function);
        matches!(name, "malloc" | "calloc" | "realloc" | "free" | "cfree")
    })
}

fn recursed_without_end(failure: &Failure) -> bool {
    const SUSPICIOUS_DEPTH: usize = 10;
    let known =
        failure.frames.iter().filter(|frame| frame.function.is_some() || frame.offset.is_some());
    let outermost = known.clone().next_back();
    // A stack that is still in the recursion where it was cut off.
    outermost
        .and_then(|frame| known.counts().remove(frame))
        .is_some_and(|depth| depth >= SUSPICIOUS_DEPTH)
}

fn faulted_at_the_stack_pointer(failure: &Failure) -> bool {
    let value_after = |labels: &[&str]| {
        let words = failure.kernel_line.as_deref()?.split_whitespace();
        let (_, value) = words.tuple_windows().find(|(label, _)| labels.contains(label))?;
        u64::from_str_radix(value, 16).ok()
    };
    let both = value_after(&["at"]).zip(value_after(&["sp", "rsp"]));
    both.is_some_and(|(address, stack_pointer)| address.abs_diff(stack_pointer) < 4096)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Frame;

    fn fault(signal: &str, code: &str, address: &str) -> Failure {
        let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let [signal, code, address] = [signal, code, address].map(known);
        Failure { signal, code, address, ..Failure::default() }
    }

    fn with_stack(functions: &[&str]) -> Failure {
        let frame = |name: &&str| Frame { function: Some((*name).to_owned()), ..Frame::default() };
        let frames = functions.iter().map(frame).collect();
        Failure { frames, ..fault("SIGSEGV", "", "0x7ffc00001ff8") }
    }

    #[test]
    fn explains_signals() {
        for (failure, expected) in [
            (fault("SIGBUS", "BUS_ADRALN", "0x1001"), "misaligned"),
            (fault("SIGBUS", "BUS_ADRERR", "0x7f00"), "/dev/shm"),
            (fault("SIGSEGV", "SEGV_MAPERR", "0x18"), "offset of 24 bytes"),
            (fault("SIGSEGV", "SEGV_MAPERR", "0x0"), "null pointer was"),
            (fault("SIGSEGV", "SEGV_MAPERR", "0x44000098"), "MPICH handle"),
            (fault("SIGILL", "", ""), "newer"),
            (fault("SIGKILL", "", ""), "kernel log"),
            (with_stack(&["_int_malloc", "malloc", "grow", "main"]), "heap was damaged"),
            (with_stack(&["descend"; 30]), "stack overflow"),
            (with_stack(&["request_free", "main"]), "unmapped"),
        ] {
            assert!(explain(&failure).unwrap().contains(expected), "{failure:?}");
        }
    }

    #[test]
    fn a_fault_beside_the_stack_pointer_is_an_overflow() {
        let line =
            "ring[7]: segfault at 7ffc00001ff8 ip 0000000000401000 sp 00007ffc00002000 error 6";
        let failure = Failure { kernel_line: Some(line.to_owned()), ..with_stack(&[]) };
        assert_eq!(explain(&failure).unwrap(), STACK_OVERFLOW);
    }

    #[test]
    fn says_nothing_without_grounds() {
        for failure in
            [fault("SIGSEGV", "", ""), fault("SIGABRT", "SI_TKILL", ""), Failure::default()]
        {
            assert_eq!(explain(&failure), None);
        }
    }
}
