// Open MPI's side of the all-reduce benchmark, with training_driver.cpp's arguments and output.

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::vector<float> data(std::strtoul(argv[2], nullptr, 10) / sizeof(float));
  const auto all_reduce = [&] {
    const double start = MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, data.data(), static_cast<int>(data.size()), MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    return MPI_Wtime() - start;
  };
  std::vector<double> times(std::strtoul(argv[3], nullptr, 10));
  std::ranges::generate(times, all_reduce);
  times.erase(times.begin(), times.begin() + (std::ssize(times) / 4));
  std::ranges::sort(times);
  std::ranges::fill(data, rank + 1);
  all_reduce();
  const double mean =
      std::accumulate(data.begin(), data.end(), 0.0) / static_cast<double>(data.size());
  if (rank == 0) std::cout << times[times.size() / 2] << ' ' << mean << '\n';
  MPI_Finalize();
}
