/* Passes a token around a ring, prints "ring ok", and goes wrong in the way that argv[1] names. */
#include <assert.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *mode;
static int rank, size;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static void send_header(int *volatile header)
{
    header[4] = 1; /* the null store */
}

static void read_trailer(const int *volatile trailer)
{
    printf("%d\n", trailer[2]);
}

static void pass_token(void)
{
    int token = rank, received;
    MPI_Sendrecv(&token, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Tells the job's watcher that `limit` has run out. A short one would also have to cover a slow start. */
static void cut_short(const char *limit)
{
    char command[100];
    snprintf(command, sizeof command, "{ sleep 1; echo %s >../../give-up; } &", limit);
    if (system(command) != 0)
        exit(2);
}

/* With this signal blocked a rank counts as dying already, so however slow it is, its peers wait. */
static void announce_a_crash(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGILL);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static void wait_for_nobody(void)
{
    int never;
    MPI_Recv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* the lost receive */
}

/* Leaves a process in a session of its own, with no environment, and writes its pid to argv[2]. */
static void leave_a_daemon(const char *pid_file)
{
    char command[4200];
    snprintf(command, sizeof command, "setsid env -i sh -c 'echo $$ >\"$0\"; exec sleep 600' '%s' &", pid_file);
    if (system(command) != 0)
        exit(2);
    while (access(pid_file, F_OK) != 0)
        usleep(1000);
}

static void flood(long mebibytes)
{
    static char block[1 << 20];
    size_t index;
    for (index = 0; index < sizeof block; index++)
        block[index] = index % 64 == 63 ? '\n' : 'x';
    fputs("the first line\n", stderr);
    while (mebibytes-- > 0)
        fwrite(block, 1, sizeof block, stderr);
    fputs("the last line\n", stderr);
}

static void misbehave_alone(const char *argument)
{
    static const char garbage[] = "]]> \0 \x1b[2J \xff\xef\xbf\xbf <b>\n[[ATTACHMENT|/etc/passwd]]\n";

    if (is("garbage") && fwrite(garbage, 1, sizeof garbage - 1, stderr)) exit(1);
    if (is("flood")) flood(atol(argument));
    if (is("segv") || is("flood")) send_header(NULL);
    if (is("abort")) abort();
    if (is("assert")) assert(size < 0);
    if (is("killed")) raise(SIGKILL);
    if (is("mpi-abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (is("mpi-error")) MPI_Send(&rank, 1, MPI_INT, size + 5, 0, MPI_COMM_WORLD);
    if (is("exit-139")) exit(139);
    if (is("leave-early")) exit(0);
    if (is("hang") && *argument) cut_short(argument);
    if (is("hang")) wait_for_nobody();
    if (is("daemon")) leave_a_daemon(argument);
}

int main(int argc, char **argv)
{
    const size_t ballast = 200u << 20;

    mode = argc > 1 ? argv[1] : "ok";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    pass_token();
    /* The last rank's core is large, so that a launcher would cut it short. */
    if (is("two-bugs") && rank == size - 1)
        memset(malloc(ballast), 1, ballast);
    if (is("all-segv") || is("two-bugs"))
        announce_a_crash();
    MPI_Barrier(MPI_COMM_WORLD);

    if (is("all-segv") || (is("two-bugs") && rank == 0))
        send_header(NULL);
    if (is("two-bugs"))
        read_trailer(NULL);
    if (rank == size - 1)
        misbehave_alone(argc > 2 ? argv[2] : "");

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0 && !is("mute"))
        puts("ring ok");
    fflush(stdout);
    if (is("all-leave-early"))
        exit(0);
    MPI_Finalize();
    if (is("segv-at-the-end") && rank == size - 1)
        send_header(NULL);
    return 0;
}
