// printers [trace | maps]: faults two calls deep. With an argument, its own handler prints a backtrace; with `maps`,
// one of bare gfortran-style addresses, and then the map.
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static char mode;

static void on_fault(int number) {
    void *frames[32];
    int count = backtrace(frames, 32);
    if (mode == 't') backtrace_symbols_fd(frames, count, 2);
    if (mode == 'm') {
        for (int n = 0; n < count; n++) dprintf(2, "#%d  %p in ???\n", n, (char *)frames[n] - (n != 2));
        FILE *maps = fopen("/proc/self/maps", "r");
        for (char line[4096]; fgets(line, sizeof line, maps);) fputs(line, stderr);
    }
    _exit(128 + number);
}

// The store is the first instruction of its line, and the call the last of its own: an error of one byte shows.
__attribute__((noinline)) void store(volatile int *cell) {
    *cell = 1; // @store
}

__attribute__((noinline)) void step(volatile int *cell) {
    store(cell); // @step
    __asm__ volatile("nop");
}

int main(int argc, char **argv) {
    if (argc > 1) mode = *argv[1], signal(SIGSEGV, on_fault);
    step((int *)(long)(argc > 0 ? 24 : 0)); // @main
    return 0;
}
