#pragma once

#include <memory>
#include <optional>

#include "models/training/ranks.hpp"
#include "tools/io/caller.hpp"

namespace deepnet::tools {

/// What a process has to work with.
struct Host {
  Index ranks = 1;  ///< that share each batch
  Index cores = available_cores();
  Index neighbours = 1;            ///< the processes that share this machine's memory, this one included
  std::optional<double> memory{};  ///< the bytes that a run may take, if not what is available now
};

/// The processes that an MPI launcher started together; as this class stands, one process on its own. If a
/// Cluster is destroyed by an exception, the process's failure ends all the others.
class Cluster : public Ranks {
 public:
  /// Whether a launcher started this process with others, and as other than the first. It does not start MPI.
  static bool launched_as_follower();
  /// Starts MPI, if a launcher started this process with others.
  static std::unique_ptr<Cluster> join();
  /// That, if the caller allows it; otherwise this process alone.
  static std::unique_ptr<Cluster> of(const Caller& caller) {
    return caller.may_use_mpi() ? join() : std::make_unique<Cluster>();
  }
  /// Whether this build has MPI.
  static bool available();

  /// Its cores are this rank's share of those that it may run on.
  virtual Host host() const { return {}; }
  /// Copies one rank's numbers to another.
  virtual void send(int /*from*/, int /*to*/, std::span<float> /*values*/) {}

  bool leads() const { return rank() == 0; }
  /// The argument for with_threads: those that were asked for, or else this process's share of the cores.
  int threads(Index asked) const { return static_cast<int>(asked == 0 ? host().cores : asked); }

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

}  // namespace deepnet::tools
