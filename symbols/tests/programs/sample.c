// A library with an inlined call, a variable, an alias and a function that nothing uses. OTHER makes another build.
int table[64] = {1};

#ifdef OTHER
int decoy(int n) { return table[n & 63] * table[n >> 6]; }
#endif

static inline __attribute__((always_inline)) void store(volatile int *cell, int n) {
    *cell = n; // @store
}

__attribute__((noinline)) static int hidden(volatile int *cell, int n) {
    store(cell, n); // @hidden
    return n + *cell;
}

int visible(volatile int *cell, int n) {
    return 2 * hidden(cell, n * 3) + hidden(cell + n, table[n]); // @visible
}

extern int __visible_alias(volatile int *, int) __attribute__((alias("visible")));

#define SIXTEEN(x) x x x x x x x x x x x x x x x x
__attribute__((visibility("hidden"))) void unused(volatile int *cell) { SIXTEEN(SIXTEEN(SIXTEEN(*cell += 1;))) }
