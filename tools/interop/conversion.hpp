#pragma once

// A deepnet model rewritten as a stock model of `transformers` that computes the same logits.

#include <set>

#include "models/transformer/plain_form.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// A copy of a tensor, to be changed. A vector counts as one column.
struct Tensor {
  Shape shape;
  std::vector<float> values;

  Index rows() const { return shape[0]; }
  Index cols() const { return length(values) / rows(); }
  Tensor times(double factor) const;
  /// Row i of the result is row order[i], and likewise for the columns.
  Tensor rows_in(std::span<const Index> order) const;
  Tensor columns_in(std::span<const Index> order) const;
};

/// A model on its way out.
class Conversion {
 public:
  /// `family` is for the messages.
  Conversion(const Transformer& model, const Weights<float>& weights, const char* family)
      : model_(model), weights_(weights), family_(family) {}

  /// Throws a UsageError that gives the reason, unless `holds`.
  void needs(bool holds, const std::string& reason) const;
  /// Refuses a sublayer that is wired in another way than the family's `equation`.
  PlainForm form_at(Place place, PlainForm::Placement placement, const char* equation) const;

  /// One of our tensors.
  Tensor take(const std::string& name);
  /// LAYER.bias, which is zeros in a model without biases.
  Tensor take_bias(const std::string& layer);
  /// Refuses the model if one of its tensors has not been taken.
  void require_all_taken() const;

 private:
  const Transformer& model_;
  const Weights<float>& weights_;
  const char* family_;
  std::set<std::string> taken_;
};

struct Converted {
  Json config;
  std::map<std::string, Tensor> tensors;
};

/// These throw a UsageError that says what the family cannot express.
Converted to_marian(const Transformer& model, const Weights<float>& weights);
Converted to_llama(const Transformer& model, const Weights<float>& weights);
/// For a model that came from `transformers`, with its `config`.json then.
Converted to_own_family(const Transformer& model, const Weights<float>& weights, Json config);

}  // namespace deepnet::tools
