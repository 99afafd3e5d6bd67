#pragma once

#include <atomic>

#include "models/branch.hpp"

namespace deepnet::detail {

/// The layers of the encoder, or of the decoder.
class LayerStack {
 public:
  /// Adds the layers' parameters to `layout`, and their sublayers to `places`.
  LayerStack(Layout& layout, std::vector<Place>& places, const Scheme& scheme, const Depth& depth);

  /// `context` must last until backward has ended.
  template <Real T>
  Var<T> operator()(Var<T> x, const Context<T>& context) const;

  const StackPlan& plan() const { return plan_; }

 private:
  struct Unit {
    Index sublayer;
    std::unique_ptr<Wiring> wiring;
    Branch branch;
  };
  struct Layer {
    std::vector<Unit> units;
    Parameter shared;
  };
  template <Real T>
  class Running;

  template <Real T>
  Var<T> run(Range layers, Var<T> x, const Context<T>& context) const;

  /// Once, on standard error. Such a scheme runs, so this is no Error.
  void warn_of_plain_sum() const;

  std::string name_;
  mutable std::atomic<bool> warned_{false};
  StackPlan plan_;
  Index layers_before_;  // the encoder's, for the decoder
  std::vector<Layer> layers_;
  Norm final_norm_;
};

}  // namespace deepnet::detail
