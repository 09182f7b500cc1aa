// One step of heat flow on a strip of cells. The bug: a strip on the edge of the grid has no halo.
#include "stencil.h"

static inline double west_of(const struct strip *strip, int cell) {
    return cell > 0 ? strip->cells[cell - 1] : strip->halo->west;
}

__attribute__((noinline)) static double relax(struct strip *strip) {
    double change = 0;
    for (int cell = 0; cell < strip->length; cell++) {
        double flow = (west_of(strip, cell) - strip->cells[cell]) / 4;
        strip->cells[cell] += flow;
        change += flow * flow;
    }
    return change;
}

double stencil_step(struct strip *strip) {
    return relax(strip) / strip->length;
}
