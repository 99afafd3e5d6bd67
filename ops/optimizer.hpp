#pragma once

#include <vector>

#include "ops/gradients.hpp"

namespace deepnet {

/// A linear warm-up to `peak`; after it, that rate, or one that falls as 1/√step or along half a cosine.
struct Schedule {
  enum class Decay { constant, inverse_sqrt, cosine };
  double peak = 5e-4;
  Index warmup = 0;
  Decay decay = Decay::constant;
  Index cosine_end = 0;  ///< the last update at which the cosine is above 0

  /// The rate of update `step`, counted from 1.
  double rate(Index step) const;
};

/// The settings of SGD, or of Adam with decoupled weight decay, as in PyTorch's AdamW. Each tensor has its
/// own factors on top of them: see TensorInfo. Muon moves the layers' matrices, and leaves the rest to Adam.
struct OptimizerConfig {
  enum class Kind { adam, sgd, muon };
  Kind kind = Kind::adam;
  double beta1 = 0.9;
  double beta2 = 0.98;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double clip_norm = 0;                     ///< 0: no clipping
  double vector_lr_scale = 1;               ///< multiplies the rate of the layers' norm gains and biases
  double embedding_lr_scale = 1;            ///< and this, that of everything outside the layers
  bool freeze_layers = false;               ///< trains only the embeddings and the output projection
  Products products = Products::automatic;  ///< for Muon's
};

/// Updates weights from their gradients, on all threads.
template <Real T>
class Optimizer {
 public:
  /// With `parts`, it updates one Layout::part_start part only, and the other moments take no memory.
  Optimizer(const std::shared_ptr<const Layout>& layout, const OptimizerConfig& config, Index part = 0,
            Index parts = 1);

  /// Makes update `step`, counted from 1. If the gradient is not finite, changes nothing and returns false.
  /// With `measure`, also fills weight_squares() and change_squares().
  [[nodiscard]] bool update(Weights<T>& weights, const Gradients<T>& gradients, Index step, double rate,
                            bool measure = false);

  /// For each tensor, Σ weight² after the last measured update, and Σ change² in it.
  const std::vector<double>& weight_squares() const { return weight_squares_; }
  const std::vector<double>& change_squares() const { return change_squares_; }

  /// Adam's first and second moments, which are all the state there is. Muon's momentum is in the first. SGD
  /// has none.
  std::span<Weights<T>> moments() { return moments_; }

 private:
  /// Part of one tensor, or a whole matrix of Muon's: the unit of work, fixed so that sums do not depend on
  /// the threads.
  struct Piece {
    Index tensor, offset, count;
    double rate_scale, epsilon, weight_decay;
    double weight_squares = 0, change_squares = 0;
  };

  /// The norm that clipping goes by, which leaves out frozen tensors.
  double trained_norm(const Gradients<T>& gradients) const;

  std::shared_ptr<const Layout> layout_;
  OptimizerConfig config_;
  std::vector<Weights<T>> moments_;
  std::vector<Piece> pieces_;  // Muon's come first
  Index muon_pieces_ = 0;
  std::vector<std::vector<T>> muon_scratch_;  // for each thread
  std::vector<double> weight_squares_;
  std::vector<double> change_squares_;
};

}  // namespace deepnet
