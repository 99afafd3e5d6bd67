#pragma once

#include "models/transformer.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// Holds weights against what the model's scheme would have drawn. The result has `kinds`, a row for each
/// kind of tensor with its expected and measured deviation; `findings`, in words; and `ok`.
Json audit(const Transformer& model, const Weights<float>& weights);

}  // namespace deepnet::tools
