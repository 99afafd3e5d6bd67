#pragma once

#include "models/search.hpp"
#include "ops/packed_weights.hpp"

namespace deepnet {

/// search(), for a caller that comes again with the same weights, which are then packed only once.
template <Real T>
class Searcher {
 public:
  /// The model and the weights must outlast this, unchanged.
  Searcher(const Transformer& model, const Weights<T>& weights);

  /// What one source has in place of the options' key and limit on length.
  struct Request {
    Key key;
    Index longest_output = 0;
  };
  /// `requests` has one for each source, or none.
  std::vector<std::vector<Hypothesis>> operator()(const Sentences& sources, const SearchOptions& options,
                                                  std::span<const Request> requests = {});

 private:
  const Transformer& model_;
  const Weights<T>& weights_;
  PackedWeights<T> packed_;
};

}  // namespace deepnet
