// Reads freed memory in an inlined function, for AddressSanitizer to report.
#include <stdlib.h>

static inline __attribute__((always_inline)) int peek(volatile int *cell) {
    return *cell; // @peek
}

int main(void) {
    int *volatile cell = malloc(sizeof *cell); // @malloc
    free(cell); // @free
    return peek(cell); // @main
}
