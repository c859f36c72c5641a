/* measure FILE COMMAND...: runs COMMAND, writes its figures to FILE, and exits with its status.
 *
 * time(1) adds a process and its children together. The targets are about the harness itself,
 * and its children are ssh or, on a local host, whole MPI jobs.
 *
 *   seconds       until COMMAND exited
 *   own_cpu       seconds, in all its threads
 *   children_cpu  seconds, in all its descendants, even those that it did not wait for
 *   own_peak      MiB resident; growth in its last 10 ms can be missed
 *   largest_peak  MiB resident in the largest process, itself included; a check on own_peak
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { OWN_FAILURE = 125, TICKS_FOR_ORPHANS = 100 };
static const struct timespec TICK = {.tv_nsec = 10 * 1000 * 1000};

static double read_clock(clockid_t clock)
{
    struct timespec time;
    if (clock_gettime(clock, &time) != 0)
        err(OWN_FAILURE, "clock_gettime");
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double seconds_of(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

/* Leaves *kibibytes alone once the process has given up its memory. */
static void read_peak(pid_t pid, long *kibibytes)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/status", pid);
    FILE *status = fopen(text, "r");
    if (!status)
        err(OWN_FAILURE, "%s", text);
    while (fgets(text, sizeof text, status))
        sscanf(text, "VmHWM: %ld", kibibytes);
    fclose(status);
}

/* It stays a zombie, whose own CPU time can still be read. */
static int has_exited(pid_t pid)
{
    siginfo_t child = {0};
    if (waitid(P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0)
        err(OWN_FAILURE, "waitid");
    return child.si_pid != 0;
}

static void reap_orphans(void)
{
    pid_t reaped;
    for (int ticks = 0; ticks < TICKS_FOR_ORPHANS && (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (reaped == 0) {
            nanosleep(&TICK, NULL);
            ticks++;
        }
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(OWN_FAILURE, "usage: measure FILE COMMAND...");

    sigset_t child_signal, original;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &original);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    double started = read_clock(CLOCK_MONOTONIC);
    pid_t pid = fork();
    if (pid < 0)
        err(OWN_FAILURE, "fork");
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, &original, NULL);
        execvp(argv[2], argv + 2);
        err(OWN_FAILURE, "%s", argv[2]);
    }

    long own_peak = 0;
    while (!has_exited(pid)) {
        read_peak(pid, &own_peak);
        sigtimedwait(&child_signal, NULL, &TICK);
    }
    double seconds = read_clock(CLOCK_MONOTONIC) - started;

    clockid_t cpu_clock;
    if (clock_getcpuclockid(pid, &cpu_clock) != 0)
        errx(OWN_FAILURE, "%s has no CPU clock", argv[2]);
    double own_cpu = read_clock(cpu_clock);

    int status;
    struct rusage all;
    waitpid(pid, &status, 0);
    reap_orphans();
    getrusage(RUSAGE_CHILDREN, &all);

    FILE *figures = fopen(argv[1], "w");
    if (!figures)
        err(OWN_FAILURE, "%s", argv[1]);
    fprintf(figures, "seconds %f\nown_cpu %f\nchildren_cpu %f\nown_peak %f\nlargest_peak %f\n", seconds, own_cpu,
            seconds_of(all.ru_utime) + seconds_of(all.ru_stime) - own_cpu, own_peak / 1024.0, all.ru_maxrss / 1024.0);
    if (fclose(figures) != 0)
        err(OWN_FAILURE, "%s", argv[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
