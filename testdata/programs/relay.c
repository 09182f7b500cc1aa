// A library that stands in the middle of a stack: it calls back after `depth` frames of its own.
static volatile int zero;

__attribute__((noinline)) static int hand_on(int (*callback)(int), int depth) {
    return (depth > 1 ? hand_on(callback, depth - 1) : callback(depth)) + zero;
}

int relay(int (*callback)(int), int depth) { return hand_on(callback, depth) + zero; }
