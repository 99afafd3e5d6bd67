#include "tools/cluster/cluster.hpp"

#include <cstdlib>
#include <thread>

#include "engine/threads.hpp"
#include "tools/io/text.hpp"

#ifdef DEEPNET_WITH_MPI
#include <mpi.h>
#endif

namespace deepnet::tools {
namespace {

/// Starting MPI takes a while, so it is left alone unless mpirun or srun started several of us.
bool launched_with_others() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
                             [](const char* name) {
                               const char* count = std::getenv(name);
                               return count != nullptr && parse_integer(count).value_or(1) > 1;
                             });
}

}  // namespace

#ifdef DEEPNET_WITH_MPI
namespace {

/// MPI counts in int.
template <typename T, typename Call>
void in_chunks(std::span<T> values, Call call) {
  constexpr std::size_t kChunk = 1 << 24;
  for (std::size_t at = 0; at < values.size(); at += kChunk)
    call(&values[at], static_cast<int>(std::min(kChunk, values.size() - at)));
}

/// MPI's default error handler ends the whole job, so no call's result needs checking.
class MpiCluster final : public Cluster {
 public:
  MpiCluster() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours_);
    MPI_Comm_free(&machine);
  }
  MpiCluster(const MpiCluster&) = delete;
  MpiCluster& operator=(const MpiCluster&) = delete;
  ~MpiCluster() override {
    // The launcher ends the job when a rank exits without this; waiting for the others here would hang it.
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int cores() const override {
    return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / neighbours_, 1,
                      available_cores());
  }

  void sum(std::span<double> values) override {
    // Through one rank, so that all get the same bits and take the same decisions.
    in_chunks(values, [&](double* at, int count) {
      MPI_Reduce(rank_ == 0 ? MPI_IN_PLACE : at, at, count, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    });
    broadcast_bytes(0, std::as_writable_bytes(values));
  }
  void sum_to(int root, std::span<float> values) override {
    in_chunks(values, [&](float* at, int count) {
      MPI_Reduce(rank_ == root ? MPI_IN_PLACE : at, at, count, MPI_FLOAT, MPI_SUM, root, MPI_COMM_WORLD);
    });
  }
  void broadcast_bytes(int root, std::span<std::byte> bytes) override {
    in_chunks(bytes, [&](std::byte* at, int count) { MPI_Bcast(at, count, MPI_BYTE, root, MPI_COMM_WORLD); });
  }
  void send(int from, int to, std::span<float> values) override {
    if (from == to) return;
    in_chunks(values, [&](float* at, int count) {
      if (rank_ == from) MPI_Send(at, count, MPI_FLOAT, to, 0, MPI_COMM_WORLD);
      if (rank_ == to) MPI_Recv(at, count, MPI_FLOAT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
  }

 private:
  int rank_ = 0, size_ = 1, neighbours_ = 1;
};

}  // namespace

bool Cluster::available() { return true; }

std::unique_ptr<Cluster> Cluster::join() {
  if (!launched_with_others()) return nullptr;
  auto cluster = std::make_unique<MpiCluster>();
  require(
      cluster->size() > 1,
      "the launcher started several processes, but MPI sees one; with Slurm, use mpirun or srun --mpi=pmix");
  return cluster;
}
#else
bool Cluster::available() { return false; }

std::unique_ptr<Cluster> Cluster::join() {
  require(!launched_with_others(),
          "this deepnet was built without MPI; install libopenmpi-dev and build it again");
  return nullptr;
}
#endif

}  // namespace deepnet::tools
