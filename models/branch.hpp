#pragma once

#include "models/context.hpp"

namespace deepnet::detail {

/// The f of a sublayer: attention, or the feed-forward network.
class Branch {
 public:
  /// Adds f's parameters, with the gains and inner norms that the scheme left in `site`.
  Branch(Layout& layout, const Site& site, Index sublayer);

  template <Real T>
  Var<T> operator()(Var<T> x, const Context<T>& context) const;

 private:
  struct Projection {
    Parameter weight, bias;
    template <Real T>
    Var<T> operator()(Var<T> x, const Pass<T>& pass, bool relu = false) const;
  };

  template <Real T>
  Var<T> self_attention(Var<T> x, const Context<T>& context) const;
  template <Real T>
  Var<T> cross_attention(Var<T> x, const Context<T>& context) const;
  template <Real T>
  Columns<T> normalised(const Norm& norm, Columns<T> x, const Context<T>& context) const;
  template <Real T>
  void remember(Columns<T> k, Columns<T> v, DecoderCache<T>& cache) const;
  template <Real T>
  Var<T> attend_to_history(Columns<T> q, const DecoderCache<T>& cache) const;

  Block block_;
  Index sublayer_;
  Index dim_;
  Index heads_;
  bool gelu_;
  Projection first_;   // Q, K and V in one; or Q alone for cross-attention; or fc1
  Projection memory_;  // cross-attention's K and V
  Projection last_;    // out_proj, or fc2
  Norm query_norm_, key_norm_, inner_norm_;
};

}  // namespace deepnet::detail
