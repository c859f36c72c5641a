/*
 * A stand-in for osu_latency. It measures nothing: it prints the numbers that a test has chosen.
 *
 * The file $STAND_IN has a word for each attempt, and its last word serves for all that follow. A number
 * is the latency from 64 KiB up; below that it is 1. `crash` crashes, and `wait` waits to be killed.
 * Each attempt adds a line to $STAND_IN.log.
 *
 * It also stands in for the kernel's count of one processor's time, in the file $STAND_IN_STAT. After a
 * number, `b` adds an hour of other work there and `s` an hour of stolen time. With `w` the rank works for
 * half a second, and adds that.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void read_cue(const char *path, char cue[32])
{
    char log_path[4096];
    FILE *cues = fopen(path, "r"), *log;
    long earlier;

    snprintf(log_path, sizeof log_path, "%s.log", path);
    log = fopen(log_path, "a");
    if (!cues || !log)
        exit(2);
    for (earlier = ftell(log); earlier >= 0 && fscanf(cues, "%31s", cue) == 1;)
        earlier--;
    fputc('\n', log);
    fclose(log);
    fclose(cues);
}

static void spend_time(const char *path, const char *cue)
{
    long busy = 0, stolen = 0;
    FILE *stat = fopen(path, "r+");

    if (!stat || fscanf(stat, "cpu0 %ld 0 0 1 0 0 0 %ld", &busy, &stolen) != 2)
        exit(2);
    while (strchr(cue, 'w') && clock() < CLOCKS_PER_SEC / 2)
        continue;
    busy += strchr(cue, 'b') ? 360000 : strchr(cue, 'w') ? 50 : 0;
    stolen += strchr(cue, 's') ? 360000 : 0;
    rewind(stat);
    fprintf(stat, "cpu0 %ld 0 0 1 0 0 0 %ld\n", busy, stolen);
    fclose(stat);
}

int main(int argc, char **argv)
{
    char cue[32] = "";
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        read_cue(getenv("STAND_IN"), cue);
        if (strcmp(cue, "crash") == 0)
            raise(SIGSEGV);
        if (strcmp(cue, "wait") == 0)
            pause();
        if (getenv("STAND_IN_STAT"))
            spend_time(getenv("STAND_IN_STAT"), cue);
        printf("# OSU MPI Latency Test (a stand-in)\n# Size          Latency (us)\n");
        for (size = 0; size <= 4 << 20; size = size ? 2 * size : 1)
            printf("%-10d%18.2f\n", size, size < 65536 ? 1 : atof(cue));
    }
    MPI_Finalize();
    return 0;
}
