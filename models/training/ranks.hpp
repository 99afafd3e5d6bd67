#pragma once

#include "models/batch.hpp"
#include "ops/gradients.hpp"

namespace deepnet {

/// The processes that share each batch. This class is one process on its own, and the program's MPI overrides
/// it. Every rank must make the same calls in the same order.
///
/// Each rank owns a part of the weights: it receives that part's summed gradient, and updates it.
class Ranks {
 public:
  static Ranks& alone();
  virtual ~Ranks() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  /// Leaves the sum over the ranks on every rank, or on `root` alone.
  virtual void sum(std::span<double> /*values*/) {}
  virtual void sum_to(int /*root*/, std::span<float> /*values*/) {}
  /// Copies `root`'s bytes to every rank.
  virtual void broadcast_bytes(int /*root*/, std::span<std::byte> /*bytes*/) {}

  /// This rank's pairs. With more ranks than pairs, some have none.
  Range share_of(const Batch& batch) const;
  /// The numbers of a flat buffer that `owner` owns.
  std::span<float> part_of(Weights<float>& all, int owner) const;
  /// Gives every rank the totals and the norms, and each its part of the gradient.
  void sum_gradients(LossTotals& totals, Gradients<float>& gradients);
  /// Gives every rank the parts that the others have updated.
  void share_updates(Weights<float>& weights);
};

}  // namespace deepnet
