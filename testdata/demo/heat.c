// heat [serial]: every fourth rank lies on the grid's western edge.
#include <mpi.h>
#include <stdio.h>

#include "stencil.h"

__attribute__((noinline)) static double simulate(int rank) {
    struct halo halo = {.west = 100};
    struct strip strip = {.length = 64, .halo = rank % 4 ? &halo : NULL};
    double change = 0;
    for (int step = 0; step < 10; step++) change += stencil_step(&strip);
    return change;
}

int main(int argc, char **argv) {
    int rank = 0, parallel = argc < 2;
    if (parallel) {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("rank %d: change %g\n", rank, simulate(rank));
    fflush(stdout);
    return parallel ? MPI_Finalize() : 0;
}
