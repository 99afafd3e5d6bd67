#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "engine/parameters.hpp"
#include "engine/threads.hpp"

namespace deepnet {

/// The gradient of every parameter, summed over the shards of a batch.
///
/// All shards add into one buffer, taking turns at each parameter: shard 1 follows shard 0 down the layers,
/// and so on. The order of additions is fixed, so the bits depend on the number of shards but not on the
/// threads, and the memory depends on neither.
template <Real T>
class Gradients {
 public:
  /// `norms` measures each gradient and lets it go, which halves the memory of a probe. It takes one shard.
  enum class Keep { values, norms };

  explicit Gradients(std::shared_ptr<const Layout> layout, Keep keep = Keep::values);

  /// Replaces the gradients. Calls work(shard, tape, sink) for each shard, in parallel, with an empty tape.
  /// `work` runs backward once, with each parameter put on the tape at most once, through `sink`.
  /// It is an Error if no parameter of any shard gets a gradient.
  void sum_over(Index shards, Callback<Index, Tape<T>&, GradientSink<T>&> work) { sum(shards, work, false); }
  /// The same, but it adds to the gradients that there are.
  void add_over(Index shards, Callback<Index, Tape<T>&, GradientSink<T>&> work) { sum(shards, work, true); }
  /// Sets every gradient to zero, for a process that has no share of the batch.
  void clear();

  /// The gradients, in the layout of the weights.
  const Weights<T>& values() const;
  Weights<T>& values();
  /// Σ gradient² for each of the layout's tensors.
  const std::vector<double>& squares() const { return squares_; }
  /// The L2 norm over all parameters, or of one tensor. Unlike its square, it does not underflow at 1e-154.
  double norm() const;
  double norm(Index tensor) const;
  /// For summing over processes, after which this one has in values() only part `part` of `parts`: measures
  /// that part, and lets `add_up` total the squares over the processes.
  void measure_part(Index part, Index parts, Callback<std::span<double>> add_up);

 private:
  class Shard;
  /// What a shard reads of a Layout::Block, in a fraction of the memory.
  struct Part {
    Index offset, size, first_tensor, last_tensor;
  };
  void sum(Index shards, Callback<Index, Tape<T>&, GradientSink<T>&> work, bool adds);
  void measure(const Part& part, const T* gradient);

  std::shared_ptr<const Layout> layout_;
  Keep keep_;
  Weights<T> values_;
  std::vector<double> squares_;
  std::vector<long double> wide_squares_;  // the same for doubles, whose squares need more range
  std::vector<Part> parts_;
  std::vector<Index> tensor_sizes_;
  std::vector<std::atomic<std::int32_t>> turns_;  // for each parameter, the shard that adds next
  std::deque<Tape<T>> tapes_;                     // one for each thread at work
  std::atomic<bool> failed_{false};
};

}  // namespace deepnet
