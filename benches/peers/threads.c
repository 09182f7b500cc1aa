// threads crash COUNT HEAP_MIB | threads watch COUNT | threads overflow
//
// COUNT threads each come to rest DEPTH calls deep. Then the main thread crashes, or it watches the clock and answers
// each SIGUSR1 with the longest time, in seconds, that it has stood still since its last answer.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 40 };

static _Atomic int resting;
static int workers;
static volatile sig_atomic_t is_asked;
static int *volatile nowhere;
char *volatile heap;

static void rest(void) {
    resting++;
    for (;;) pause();
}

static void await_workers(void) {
    do usleep(2000);
    while (resting < workers);
    usleep(2000);
}

static void crash(void) {
    await_workers();
    *nowhere = 1;
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void on_question(int number) { is_asked = number; }

static void watch(void) {
    await_workers();
    signal(SIGUSR1, on_question);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Under Yama this lets the benchmark's other children attach.
    prctl(PR_SET_PTRACER, getppid());
    for (double longest = 0;;) {
        is_asked = 0;
        dprintf(STDOUT_FILENO, "%f\n", longest);
        longest = 0;
        double before = seconds();
        for (int is_last = 0; !is_last;) {
            is_last = is_asked;
            double now = seconds();
            if (now - before > longest) longest = now - before;
            before = now;
        }
    }
}

__attribute__((noinline)) int dive(int depth, void (*at_bottom)(void)) {
    if (depth == 1) at_bottom();
    else dive(depth - 1, at_bottom);
    return is_asked;
}

// 48 bytes a frame, which makes about 175,000 frames in 8 MiB.
__attribute__((noinline)) long recurse(long depth) {
    volatile long locals[4] = {depth};
    if (!is_asked) recurse(depth + 1);
    return locals[0];
}

static void *work(void *unused) {
    dive(DEPTH, rest);
    return unused;
}

int main(int argc, char **argv) {
    if (argc < 3) return recurse(0) != 0;
    size_t heap_size = argc > 3 ? (size_t)atoi(argv[3]) << 20 : 0;
    if (heap_size) heap = memset(malloc(heap_size), 0x5a, heap_size);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    workers = atoi(argv[2]) - 1;
    for (int started = 0; started < workers; started++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, work, NULL)) return 1;
    }
    return dive(DEPTH, strcmp(argv[1], "crash") ? watch : crash);
}
