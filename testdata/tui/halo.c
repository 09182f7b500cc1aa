// The source that the screen tests show.
#include <string.h>

static inline void copy_edge(double *to, const double *from, int cells) {
	memcpy(to, from, cells * sizeof *from); /* "from" may be on the device */
}

void exchange(double *halo, const double *grid, int cells) {
	copy_edge(halo, grid, cells);
}
