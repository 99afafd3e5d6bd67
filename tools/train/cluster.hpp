#pragma once

#include <memory>
#include <span>
#include <string>

#include "engine/threads.hpp"

namespace deepnet::tools {

/// The processes that an MPI launcher started together. Every rank must make the same calls in the same
/// order. If a Cluster is destroyed by an exception, the process's failure ends all the others.
class Cluster {
 public:
  /// Whether a launcher started this process with others, and as other than the first. It does not start MPI.
  static bool launched_as_follower();
  /// Null for a process that is on its own.
  static std::unique_ptr<Cluster> join();
  /// Whether this build has MPI.
  static bool available();
  virtual ~Cluster() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// This rank's share of the cores that it may run on.
  virtual int cores() const = 0;
  /// The ranks on this machine, this one included, which share its memory.
  virtual int neighbours() const = 0;

  /// Leaves the sum over the ranks on every rank, or on `root` alone.
  virtual void sum(std::span<double> values) = 0;
  virtual void sum_to(int root, std::span<float> values) = 0;
  /// Copies `root`'s bytes to every rank, or one rank's to another.
  virtual void broadcast_bytes(int root, std::span<std::byte> bytes) = 0;
  virtual void send(int from, int to, std::span<float> values) = 0;

  void wait_for_all() {
    double nothing = 0;
    sum(std::span(&nothing, 1));
  }
  /// Copies `root`'s string or vector, whatever its length.
  template <typename Container>
  void broadcast(int root, Container& values) {
    Index count = length(values);
    broadcast_bytes(root, std::as_writable_bytes(std::span(&count, 1)));
    values.resize(count);
    broadcast_bytes(root, std::as_writable_bytes(std::span(values)));
  }
};

/// What a process has to work with.
struct Host {
  Index ranks = 1;  ///< that share each batch
  Index cores = available_cores();
  Index neighbours = 1;  ///< the processes that share this machine's memory

  static Host of(const Cluster* cluster) {
    return cluster == nullptr ? Host{} : Host{cluster->size(), cluster->cores(), cluster->neighbours()};
  }
};

/// The argument for with_threads: those that were asked for, or else this process's share of the cores.
inline int threads_for(Index asked, const Cluster* cluster) {
  return asked == 0 && cluster != nullptr ? cluster->cores() : static_cast<int>(asked);
}

}  // namespace deepnet::tools
