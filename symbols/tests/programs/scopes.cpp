// C++ functions to which GCC gives no linker name in DWARF, because no other file can call them.
namespace mesh {
namespace {
struct Cell {
    volatile int weight;
    __attribute__((always_inline)) void set(int n) {
        weight = n; // @set
    }
};

__attribute__((noinline)) int smooth(void *cell, int n) {
    static_cast<Cell *>(cell)->set(n); // @smooth
    return n + 1;
}
}

template <class T> T refine(void *cell, T n) {
    return smooth(cell, n) * 2; // @refine
}
template long refine(void *, long);
}
