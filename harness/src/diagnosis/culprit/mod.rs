//! Chooses the frame of a stack to blame. The frames above it only reported the failure: signal handlers, the kernel's
//! trampoline, `abort`, the allocator, and library routines that were given bad arguments.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Failure, Frame};

/// Sets a failure's culprit from its frames. It is left as it was if no frame is to blame.
pub fn blame(failure: &mut Failure) {
    let Some(index) = find(&failure.frames) else { return };
    failure.culprit_function = failure.frames[index].function.clone();
    failure.culprit_module = failure.frames[index].module.clone();
}

/// The frame to blame. Where the stack has none, it is made from the culprit that was reported.
pub fn frame_of(failure: &Failure) -> Frame {
    let (function, module) = (failure.culprit_function.clone(), failure.culprit_module.clone());
    let reported = Frame { function, module, ..Frame::default() };
    find(&failure.frames).map_or(reported, |index| failure.frames[index].clone())
}

/// The index of the frame to blame in a stack that is listed innermost first.
pub fn find(frames: &[Frame]) -> Option<usize> {
    // The outermost reporter, since a handler can itself crash, abort or call another handler.
    let mut start = frames.iter().rposition(is_reporter).map_or(0, |index| index + 1);
    while let Some(below) = below_stripped_handler(frames, start) {
        start = below;
    }
    // What calls `abort` in UCX is its handling of a fatal error, whatever its name was.
    let aborted = start.checked_sub(1).and_then(|index| frames[index].function.as_deref());
    if aborted.is_some_and(|function| function.ends_with("abort")) {
        let is_ucs =
            |frame: &Frame| frame.module.as_ref().is_some_and(|name| name.starts_with("libucs."));
        let unnamed = |frame: &&Frame| frame.function.is_none() && is_ucs(frame);
        start += frames[start..].iter().take_while(unnamed).count();
    }
    (start..frames.len())
        .take_while(|&index| !is_named(&frames[index], &ENTRY_POINTS))
        .find(|&index| !is_innocent(&frames[index]))
}

/// Whether the stack itself shows that its process caught a signal or was aborting.
pub fn shows_a_failure(frames: &[Frame]) -> bool {
    frames.iter().any(is_reporter)
}

/// Whether the frame is in a library from which a signal's handler is entered.
pub fn is_in_library_with_trampoline(frame: &Frame) -> bool {
    is_in(frame, &LIBRARIES_WITH_TRAMPOLINES)
}

/// Finds a handler that has no known name by its shape: frames of one library, entered from an unnamed trampoline, at
/// the top of the stack or just under the call that raised the signal again.
fn below_stripped_handler(frames: &[Frame], start: usize) -> Option<usize> {
    let first = (start..frames.len()).find(|&index| !is_innocent(&frames[index]))?;
    let handler = &frames[first];
    let above = &frames[..first];
    let raised_again = above.last().is_some_and(|frame| is_named(frame, &RAISERS));
    let known_to_handle = handler.function.is_none()
        && is_in(handler, &LIBRARIES_WITH_HANDLERS)
        && above.last().is_none_or(is_reporter);
    if !raised_again && !known_to_handle {
        return None;
    }
    let trampoline = (first..frames.len()).find(|&index| frames[index].module != handler.module)?;
    // The C library also has unnamed frames where it calls `main` or starts a thread.
    let interrupted_something = frames[trampoline + 1..]
        .iter()
        .take_while(|frame| !is_named(frame, &ENTRY_POINTS))
        .any(|frame| !is_innocent(frame));
    let is_trampoline = frames[trampoline].function.is_none() && is_innocent(&frames[trampoline]);
    (is_trampoline && interrupted_something).then_some(trampoline + 1)
}

fn is_reporter(frame: &Frame) -> bool {
    is_named(frame, &REPORTERS)
}

fn is_innocent(frame: &Frame) -> bool {
    let unknown = frame.function.is_none() && frame.module.is_none() && frame.file.is_none();
    let source = frame.path.as_ref().or(frame.file.as_ref());
    // On POWER the shim stands in front of the C library's function.
    let is_the_shims = frame.module.as_deref() == Some("pmpi_shim.so");
    unknown
        || (is_the_shims && frame.function.as_deref() == Some("backtrace"))
        || frame.function.as_ref().is_some_and(|function| function.starts_with("__GI_"))
        || is_in(frame, &RUNTIME_LIBRARIES)
        || is_named(frame, &RAISERS)
        || is_named(frame, &RUNTIME_FUNCTIONS)
        || source.is_some_and(|source| RUNTIME_SOURCES.is_match(source))
}

fn is_named(frame: &Frame, names: &Regex) -> bool {
    let Some(function) = &frame.function else { return false };
    // Symbol versions, the compiler's clones and glibc's aliases are all the same function.
    let function = function.split(['@', '.']).next().unwrap_or(function);
    names.is_match(function.trim_start_matches("__GI_").trim_start_matches('_'))
}

fn is_in(frame: &Frame, modules: &Regex) -> bool {
    frame.module.as_ref().is_some_and(|module| modules.is_match(module))
}

/// Matches a whole text against any of several patterns, which white space separates.
fn any_of(patterns: &str) -> Regex {
    let patterns: Vec<&str> = patterns.split_whitespace().collect();
    Regex::new(&format!("^(?:{})$", patterns.join("|"))).expect("the patterns are constants")
}

/// Nothing above one of these is to blame. Function names are written without leading underscores.
static REPORTERS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        r"<signal.handler.called> restore_rt restore (kernel|vdso)_(rt_)?sig(return|tramp).*
          sigtramp (rt_)?sigreturn_stub default_(rt_)?sa_restorer sighndlr
          .*(?i-u:sig(nal|segv)?_?handler)(Default)? for__signal_handl.* backtrace_handler
          show_stackframe opal_show_stackframe opal_backtrace_(print|buffer) print_backtrace
          (ucs|mxm)_(handle_error|error_freeze|debug_handle_error_signal|fatal_error.*|log_dispatch)
          ucs_debug_print_backtrace ucs_log_default_handler ucs_log_fatal_error ucs_log mxm_abort
          abort assert_fail(_base)? assert_rtn malloc_printerr (fortify|chk|stack_chk)_fail
          cxa_(re)?throw gfortran_(runtime_error|os_error|error_stop|abort).*
          MPIR_Assert_fail.* MPL_backtrace_show MPI[DR]_Abort P?MPI_Abort MPIR_Handle_fatal.*
          MPIR_Err_return_.* ompi_mpi_abort ompi_mpi_errors_are_fatal_.* ompi_errhandler_invoke",
    )
});

static RAISERS: LazyLock<Regex> = LazyLock::new(|| any_of("raise gsignal t?g?kill pthread_kill.*"));

static ENTRY_POINTS: LazyLock<Regex> =
    LazyLock::new(|| any_of("libc_start_(call_)?main.* start start_thread clone3? thread_start"));

/// For stacks that name no module. `funlockfile`, `L_unlock`, `killpg` and `sigaction` are the
/// trampoline under the name of the nearest symbol.
static RUNTIME_FUNCTIONS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        r"funlockfile L_unlock_[0-9]+ killpg (libc_)?sigaction libc_.* IO_.* dl_.*
          (w?mem(p?cpy|move|set|cmp|r?chr)|bcopy|bzero|st[rp]n?(len|cpy|cat|(case)?cmp|dup|r?chr(nul)?|str))(_(chk|sse|ssse|avx|evex|erms|power|ppc|vsx|generic|simd|sve|a64fx|falkor|thunderx|z[0-9]|vx|niagara|ultra|ia32).*)?
          (I_MPI___intel|intel|platform)_.*mem(cpy|move|set).* wordcopy_.* v?(f|s|sn|as)?printf(_chk|_internal)?
          malloc calloc realloc c?free (posix_)?memalign int_(malloc|free|realloc|memalign).*
          malloc_consolidate sysmalloc unlink_chunk munmap_chunk tcache_(get|put).*
          opal_memory_ptmalloc2_.* operator.(new|delete).* Z(n[wa]|d[la]Pv).*
          pthread_(mutex|spin|cond|rwlock)_.* getenv dcigettext strerror(_[rl])? run_exit_handlers exit
          interceptor_.* (a|ub|t|m|l)san(_|::).* sanitizer(_|::).*
          std::(terminate|__throw_).* (gnu_cxx|cxxabiv1)::.*terminate.* gfortrani?_.*",
    )
});

static RUNTIME_LIBRARIES: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        r"lib(c|m|dl|rt|pthread|thr|gcc_s|stdc\+\+|c\+\+(abi)?|gfortran|ifcore(mt)?|(a|ub|t|l)san)([.-].*)?
          ld(64)?[.-].* linux-(vdso|gate).* \[vdso.* libclang_rt.* libsystem_.* libdyld.*",
    )
});

static RUNTIME_SOURCES: LazyLock<Regex> = LazyLock::new(|| {
    any_of(r"(.*/)?(sysdeps|nptl|libsanitizer|compiler-rt|libgfortran|libsupc\+\+|glibc-[^/]*)/.*")
});

static LIBRARIES_WITH_TRAMPOLINES: LazyLock<Regex> =
    LazyLock::new(|| any_of(r"libc[.-].* libpthread.* linux-.* \[vdso.*"));

static LIBRARIES_WITH_HANDLERS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(r"lib(ucs|mxm|opal|open-pal|fabric|infinipath|psm[^.]*|mpi|mpich)[.-].*")
});

#[cfg(test)]
mod tests;
