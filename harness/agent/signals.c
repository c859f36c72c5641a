/* The part of the PMPI shim that deals with fatal signals. It does these things:
 *
 * - Ranks share a working directory, where cores that are all named `core` would replace each other. So
 *   a rank that is about to dump core first moves to the folder that HARNESS_CORES names.
 * - A handler may exit in place of dying. The signal that it was handling is then still known.
 * - qemu-user before 11 writes no core of a RISC-V program, so such a rank records its own stack.
 * - On ARM, MIPS and RISC-V, a rank that the harness stops records the MPI call that it is in.
 * - On POWER, qemu-user 7.2 enters a handler in a way that crashes GCC's unwinder. That second fault would hide the
 *   first in the core, so a handler's request for a backtrace gets an empty one.
 *
 * The program sees the dispositions that it set itself, and no frame of this file is in a core's stack.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim.h"

enum { DEEPEST_HANDLER = 1 << 20 };

typedef int (*sigaction_function)(int, const struct sigaction *, struct sigaction *);

static struct watched {
    int number;
    /* NULL for a signal that is no fault of the program's. */
    const char *name;
    /* The handler that the program set. */
    struct sigaction handler;
} watched[] = {
    {.number = SIGSEGV, .name = "SIGSEGV"}, {.number = SIGBUS, .name = "SIGBUS"},
    {.number = SIGILL, .name = "SIGILL"},   {.number = SIGFPE, .name = "SIGFPE"},
    {.number = SIGABRT, .name = "SIGABRT"}, {.number = SIGTRAP, .name = "SIGTRAP"},
    {.number = SIGSYS, .name = "SIGSYS"},   {.number = SIGXCPU},
};

/* The last signal that reached a handler. The kernel put `info` on that handler's stack. */
static struct {
    const struct watched *signal;
    const siginfo_t *info;
    int code, is_deferred;
    long thread;
} caught;

static const char *core_folder;
static int records_stack;
/* The signal with which agent/watch.sh makes a hung rank dump core, if the rank then records its call. */
static int stopping_signal;

/* A handler that raises its signal again must not replace the stack of the fault. */
static void note_stack(const siginfo_t *info, void *context)
{
    int is_located = 0;
#ifdef __riscv
    static int has_one;

    if (records_stack && (!has_one || info->si_code > 0 || info->si_pid != getpid()))
        is_located = record_stack(((ucontext_t *)context)->uc_mcontext.__gregs[REG_PC]);
    has_one = 1;
#endif
    if (!is_located && info->si_signo == stopping_signal && info->si_code == SI_USER)
        record_current_call();
    (void)context;
}

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    static function real;

    if (!real)
        real = next("sigaction");
    return ((sigaction_function)real)(number, action, old);
}

static int real_raise(int number)
{
    static function real;

    if (!real)
        real = next("raise");
    return ((int (*)(int))real)(number);
}

static struct watched *find_watched(int number)
{
    size_t index;

    for (index = 0; index < sizeof watched / sizeof *watched; index++)
        if (watched[index].number == number)
            return &watched[index];
    return NULL;
}

static void enter_core_folder(void)
{
    int result = core_folder ? chdir(core_folder) : 0;
    (void)result;
}

/* Stands in for the default action, which follows once this has returned. */
static void dump_core(int number, siginfo_t *info, void *context)
{
    struct sigaction by_default;
    int faults_again = info->si_code > 0 && (number == SIGSEGV || number == SIGBUS);

    note_stack(info, context);
#ifndef __s390__
    faults_again |= info->si_code > 0 && (number == SIGILL || number == SIGFPE);
#endif
    enter_core_folder();
    memset(&by_default, 0, sizeof by_default);
    real_sigaction(number, &by_default, NULL);
    if (!faults_again && syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0)
        real_raise(number);
}

static void replace_default(int number)
{
    struct sigaction action;

    if (!core_folder && !records_stack && number != stopping_signal)
        return;
    if (real_sigaction(number, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    action.sa_sigaction = dump_core;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    real_sigaction(number, &action, NULL);
}

__attribute__((noinline)) static const struct sigaction *note_signal(int number, const siginfo_t *info, void *context)
{
    note_stack(info, context);
    /* A garbage collector may handle the same signal all the time. */
    if (caught.signal != find_watched(number))
        record_event("handling %s", find_watched(number)->name);
    caught.signal = find_watched(number);
    caught.info = info;
    caught.code = info->si_code;
    caught.is_deferred = !(caught.signal->handler.sa_flags & SA_NODEFER);
    caught.thread = syscall(SYS_gettid);
    /* The kernel has just reset a handler with SA_RESETHAND. */
    replace_default(number);
    return &find_watched(number)->handler;
}

/* It jumps to the program's handler, and so leaves no frame. */
#ifndef __clang__
__attribute__((optimize("O2")))
#endif
static void noting_signal_handler(int number, siginfo_t *info, void *context)
{
    note_signal(number, info, context)->sa_sigaction(number, info, context);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    struct watched *entry = find_watched(number);
    struct sigaction before, given;

    if (!entry || !has_mpi())
        return real_sigaction(number, action, old);
    before = entry->handler;
    if (action) {
        given = *action;
        if (entry->name && given.sa_handler != SIG_DFL && given.sa_handler != SIG_IGN &&
            given.sa_sigaction != noting_signal_handler && given.sa_sigaction != dump_core) {
            entry->handler = given;
            given.sa_sigaction = noting_signal_handler;
            given.sa_flags |= SA_SIGINFO;
        }
    }
    if (real_sigaction(number, action ? &given : NULL, old) != 0)
        return -1;
    if (action)
        replace_default(number);
    if (old && old->sa_sigaction == noting_signal_handler)
        *old = before;
    else if (old && old->sa_sigaction == dump_core)
        memset(old, 0, sizeof *old);
    return 0;
}

static sighandler_t set_handler(const char *name, int number, sighandler_t handler, int flags)
{
    struct sigaction action, old;

    if (!find_watched(number) || !has_mpi() || handler == SIG_ERR || handler == SIG_HOLD)
        return ((sighandler_t(*)(int, sighandler_t))next(name))(number, handler);
    memset(&action, 0, sizeof action);
    action.sa_handler = handler;
    action.sa_flags = flags;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

sighandler_t signal(int number, sighandler_t handler)
{
    return set_handler("signal", number, handler, SA_RESTART);
}

/* What glibc makes of `signal` under -std=c99. */
sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler("__sysv_signal", number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return __sysv_signal(number, handler);
}

sighandler_t sigset(int number, sighandler_t handler)
{
    return set_handler("sigset", number, handler, 0);
}

/* UCX restores the default action through the C library's own sigaction, and then raises its signal. */
#ifndef __clang__
__attribute__((optimize("O2")))
#endif
int raise(int number)
{
    if (find_watched(number))
        replace_default(number);
    return real_raise(number);
}

#ifdef __powerpc64__
static int would_crash_the_unwinder(void)
{
    return getenv("HARNESS_EMULATED") && signal_being_handled();
}

int backtrace(void **addresses, int most)
{
    return would_crash_the_unwinder() ? 0 : CALL_NEXT((void **, int), (addresses, most));
}

int _Unwind_Backtrace(void *callback, void *argument)
{
    enum { END_OF_STACK = 5 };

    return would_crash_the_unwinder() ? END_OF_STACK : CALL_NEXT((void *, void *), (callback, argument));
}
#endif

void watch_signals(void)
{
    static char stack[256 * 1024];
    stack_t alternate;
    size_t index;

    if (core_folder || records_stack)
        return;
    core_folder = getenv("HARNESS_CORES");
#ifdef __riscv
    if ((records_stack = getenv("HARNESS_EMULATED") != NULL))
        record_stack(0);
#endif
    if (KNOWS_CURRENT_CALL)
        replace_default(stopping_signal = getenv("HARNESS_EMULATED") ? SIGTRAP : SIGXCPU);
    if (!core_folder && !records_stack)
        return;
    /* A stack that has overflowed has no room for a handler. */
    if (sigaltstack(NULL, &alternate) == 0 && (alternate.ss_flags & SS_DISABLE)) {
        alternate.ss_sp = stack;
        alternate.ss_size = sizeof stack;
        alternate.ss_flags = 0;
        sigaltstack(&alternate, NULL);
    }
    for (index = 0; index < sizeof watched / sizeof *watched; index++)
        replace_default(watched[index].number);
}

/* A handler that has returned or jumped out has left its stack, and its signal is no longer blocked. */
const char *signal_being_handled(void)
{
    sigset_t blocked;
    uintptr_t depth = (uintptr_t)caught.info - (uintptr_t)&blocked;

    if (!caught.signal || caught.thread != syscall(SYS_gettid) || depth > DEEPEST_HANDLER)
        return NULL;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    if (caught.is_deferred && !sigismember(&blocked, caught.signal->number))
        return NULL;
    if (caught.info->si_signo != caught.signal->number || caught.info->si_code != caught.code)
        return NULL;
    return caught.signal->name;
}

const char *blocked_fatal_signal(void)
{
    sigset_t blocked;
    size_t index;

    /* A program that blocks every signal is in no handler. */
    if (sigprocmask(SIG_BLOCK, NULL, &blocked) != 0 || sigismember(&blocked, SIGTERM))
        return NULL;
    for (index = 0; index < sizeof watched / sizeof *watched; index++)
        if (watched[index].name && sigismember(&blocked, watched[index].number))
            return watched[index].name;
    return NULL;
}
