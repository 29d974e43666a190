// For mpi-ensemble.js. Integrates x to the given power from 0 to 1, with the slices shared among the ranks.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define SLICES 1000000

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  int power = argc > 1 ? atoi(argv[1]) : 1;
  double part = 0, total;
  for (int slice = rank; slice < SLICES; slice += ranks) part += pow((slice + 0.5) / SLICES, power) / SLICES;
  MPI_Reduce(&part, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);

  if (rank == 0) printf("x^%d: %.4f, from %d ranks\n", power, total, ranks);
  MPI_Finalize();
  return 0;
}
