#include "models/measure/audit.hpp"

#include <numeric>

#include "models/transformer/parts.hpp"
#include "ops/kernels/kernels.hpp"

namespace deepnet {
namespace {

/// The same tensor of every layer, pooled.
struct Kind {
  std::string name;
  Stack stack = Stack::encoder;
  bool takes_beta = false;
  Index tensors = 0;
  double count = 0, expected_squares = 0, squares = 0, expected_sum = 0, sum = 0;
  std::string worst{};  // the one tensor that is furthest off, if any is
  double worst_ratio = 1;

  double expected() const { return std::sqrt(expected_squares / count); }
  double measured() const { return std::sqrt(squares / count); }
};

/// Five standard errors of a deviation measured from `count` draws, and 2% for rounding to 16 bits.
bool is_near(double measured, double expected, double count) {
  return std::abs(measured - expected) <= expected * (0.02 + 5 / std::sqrt(2 * count));
}

/// A tensor's name, with * for the number of its layer.
std::string pooled_name(const Transformer& model, const TensorInfo& tensor) {
  if (tensor.sublayer < 0) return tensor.name;
  const Place& place = model.places()[tensor.sublayer];
  return fmt::format("{}.layers.*{}", name_of(place.stack), tensor.name.substr(layer_name(place).size()));
}

std::vector<Kind> pool_kinds(const Transformer& model, const Weights<float>& weights) {
  const std::vector<TensorInfo>& tensors = model.layout()->tensors();
  std::vector<Kind> kinds;
  std::map<std::string, std::size_t> positions;
  for (Index i = 0; i < length(tensors); ++i) {
    const TensorInfo& tensor = tensors[i];
    const std::string name = pooled_name(model, tensor);
    if (positions.emplace(name, kinds.size()).second)
      kinds.push_back(
          {.name = name, .stack = model.parts().stack_of(i), .takes_beta = tensor.is_on_value_path()});
    Kind& kind = kinds[positions[name]];
    const View<const float> values = weights[tensor];
    const auto count = static_cast<double>(values.size());
    double squares = 0;
    for (const float value : values) squares += std::pow(value - tensor.mean, 2);
    ++kind.tensors;
    kind.count += count;
    kind.squares += squares;
    kind.expected_squares += count * tensor.deviation * tensor.deviation;
    kind.sum += std::accumulate(values.begin(), values.end(), 0.0);
    kind.expected_sum += count * tensor.mean;
    const double ratio = std::sqrt(squares / count) / std::abs(tensor.deviation);
    if (tensor.deviation != 0 && !is_near(ratio, 1, count) &&
        std::abs(std::log(ratio)) > std::abs(std::log(kind.worst_ratio))) {
      kind.worst = tensor.name;
      kind.worst_ratio = ratio;
    }
  }
  return kinds;
}

/// What is wrong with a kind; empty if nothing is.
std::string fault_of(const Kind& kind, double beta) {
  if (kind.expected_squares == 0) {
    const double constant = kind.expected_sum / kind.count;
    if (kind.measured() <= 0.005 * std::abs(constant)) return "";
    return fmt::format("should be {:.4g} throughout, and is off by {:.2g} RMS", constant, kind.measured());
  }
  const double ratio = kind.measured() / kind.expected();
  if (is_near(ratio, 1, kind.count)) {
    return kind.worst.empty() ? ""
                              : fmt::format("is right on average, but {} is {:.2f} times its deviation",
                                            kind.worst, kind.worst_ratio);
  }
  std::string size = fmt::format("is {:.2f} times its deviation", ratio);
  if (kind.takes_beta && is_near(ratio, 1 / beta, kind.count)) return size + ": β was missed";
  if (kind.takes_beta && is_near(ratio, 1 / std::sqrt(beta), kind.count))
    return size + ": β scaled the variance, not the deviation";
  if (is_near(ratio, beta, kind.count))
    return size + (kind.takes_beta ? ": β was applied twice" : ": β was applied, and does not belong here");
  return size;
}

/// Independent draws are almost orthogonal, so parallel matrices were copied, and perhaps rescaled.
std::vector<std::string> find_clones(const Layout& layout, const Weights<float>& weights) {
  constexpr Index kSigns = 64;
  std::map<std::pair<Index, std::uint64_t>, const TensorInfo*> by_signs;
  Index clones = 0;
  std::string example;
  for (const TensorInfo& tensor : layout.tensors()) {
    const View<const float> values = weights[tensor];
    if (tensor.deviation == 0 || tensor.sublayer < 0) continue;
    std::uint64_t signs = 0;
    for (Index i = 0; i < std::min(kSigns, values.size()); ++i) signs = signs << 1 | (values[i] < 0 ? 1 : 0);
    const TensorInfo& twin = *by_signs.emplace(std::pair(values.size(), signs), &tensor).first->second;
    if (&twin == &tensor) continue;
    const double overlap = kernels::fastest<float>().dot(values.size(), values.data(), weights[twin].data());
    const double lengths =
        kernels::root(kernels::sum_of_squares(values) * kernels::sum_of_squares(weights[twin]));
    const bool parallel = overlap > 0.9999 * lengths;
    if (!parallel) continue;
    if (clones++ == 0) example = fmt::format("{} is a clone of {}", tensor.name, twin.name);
  }
  if (clones == 0) return {};
  return {fmt::format("{}; {} matrices in all are cloned, as when a layer is copied and not drawn again",
                      example, clones)};
}

}  // namespace

Audit audit(const Transformer& model, const Weights<float>& weights) {
  require(weights.layout() == model.layout(), "these weights belong to another model");
  Audit result{.rows = {}, .findings = find_clones(*model.layout(), weights)};
  for (const Kind& kind : pool_kinds(model, weights)) {
    const std::string fault = fault_of(kind, model.plan(kind.stack).beta);
    result.rows.push_back({.name = kind.name,
                           .tensors = kind.tensors,
                           .expected_mean = kind.expected_sum / kind.count,
                           .measured_mean = kind.sum / kind.count,
                           .expected_std = kind.expected(),
                           .measured_std = kind.measured(),
                           .ok = fault.empty()});
    if (!fault.empty()) result.findings.push_back(kind.name + " " + fault);
  }
  return result;
}

}  // namespace deepnet
