#include "tools/train/cluster.hpp"

#include <sched.h>

#include <cstdlib>
#include <vector>

#include "engine/cgroup.hpp"
#include "tools/io/text.hpp"

#ifdef DEEPNET_WITH_MPI
#include <mpi.h>
#endif

namespace deepnet::tools {
namespace {

Index number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? parse_integer(text).value_or(0) : 0;
}

/// This process's rank, if mpirun or srun started several. MPI is not asked, since it is slow to start.
std::optional<Index> launched_rank() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) {
    return number_in("OMPI_COMM_WORLD_SIZE") > 1 ? std::optional(number_in("OMPI_COMM_WORLD_RANK"))
                                                 : std::nullopt;
  }
  if (number_in("PMI_SIZE") > 1) return number_in("PMI_RANK");
  // What is typed into the shell of `srun --pty` inherits the step's variables, but runs alone.
  if (number_in("SLURM_STEP_NUM_TASKS") > 1 && std::getenv("SLURM_PTY_PORT") == nullptr)
    return number_in("SLURM_PROCID");
  return std::nullopt;
}

}  // namespace

bool Cluster::launched_as_follower() { return launched_rank().value_or(0) > 0; }

#ifdef DEEPNET_WITH_MPI
namespace {

/// MPI counts in int, and a sum needs a buffer of this size.
template <typename T, typename Call>
void in_chunks(std::span<T> values, Call call) {
  constexpr std::size_t kChunk = 1 << 20;
  for (std::size_t at = 0; at < values.size(); at += kChunk)
    call(&values[at], static_cast<int>(std::min(kChunk, values.size() - at)));
}

/// This rank's cores, shared with the ranks that may run on them too, within its share of the quota.
int share_of_cores(MPI_Comm machine, int neighbours) {
  cpu_set_t own;
  CPU_ZERO(&own);
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> all(neighbours);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, machine);
  int sharers = 0;
  for (cpu_set_t& common : all) {
    CPU_AND(&common, &common, &own);
    sharers += CPU_COUNT(&common) > 0 ? 1 : 0;
  }
  int cores = CPU_COUNT(&own) / std::max(sharers, 1);
  if (const std::optional<int> quota = cgroup_cores()) cores = std::min(cores, *quota / neighbours);
  return std::max(cores, 1);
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
    cores_ = share_of_cores(machine, neighbours_);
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
  Host host() const override { return {.ranks = size_, .cores = cores_, .neighbours = neighbours_}; }

  void sum(std::span<double> values) override {
    // Through one rank, so that all get the same bits and take the same decisions.
    in_chunks(values, [&](double* at, int count) {
      MPI_Reduce(rank_ == 0 ? MPI_IN_PLACE : at, at, count, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    });
    broadcast_bytes(0, std::as_writable_bytes(values));
  }
  void sum_to(int root, std::span<float> values) override {
    in_chunks(values, [&](float* at, int count) {
      // Not MPI_IN_PLACE, with which MPICH 4.0 crashes on any root but 0.
      if (rank_ == root) own_terms_.assign(at, at + count);
      MPI_Reduce(rank_ == root ? own_terms_.data() : at, rank_ == root ? at : nullptr, count, MPI_FLOAT,
                 MPI_SUM, root, MPI_COMM_WORLD);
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
  int rank_ = 0, size_ = 1, neighbours_ = 1, cores_ = 1;
  std::vector<float> own_terms_;
};

}  // namespace

bool Cluster::available() { return true; }

std::unique_ptr<Cluster> Cluster::join() {
  if (!launched_rank()) return std::make_unique<Cluster>();
  auto cluster = std::make_unique<MpiCluster>();
  require(cluster->size() > 1,
          "the launcher started several processes, but MPI sees one; with Slurm, use mpirun or srun "
          "--mpi=pmix, or add --no-mpi to run alone");
  return cluster;
}
#else
bool Cluster::available() { return false; }

std::unique_ptr<Cluster> Cluster::join() {
  require(!launched_rank(),
          "this deepnet was built without MPI; install libopenmpi-dev and build it again, or add --no-mpi to "
          "run alone");
  return std::make_unique<Cluster>();
}
#endif

}  // namespace deepnet::tools
