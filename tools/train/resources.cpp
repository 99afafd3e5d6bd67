#include "tools/train/resources.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "engine/cgroup.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// The numbers that one more layer of a stack keeps for backward, for each token. It is measured on a narrow
/// and shallow copy of the model, so that it is right for any scheme.
double kept_by_layer(const ModelConfig& full, Stack stack) {
  constexpr Index kWidth = 32;
  constexpr Index kTokens = 256;
  ModelConfig small = full;
  small.dim = kWidth;
  small.heads = 1;
  small.ffn_dim = std::clamp<Index>(full.ffn_dim * kWidth / full.dim, 1, 64 * kWidth);
  small.vocab_size = kFirstWord;
  small.custom = {full.custom.norm, full.custom.placement};
  small.encoder_layers = std::min<Index>(full.encoder_layers, 1);
  small.decoder_layers = std::min<Index>(full.decoder_layers, 1);
  Batch batch;
  const std::vector<Token> sentence(16, kEos);
  while (length(batch.target.tokens()) < kTokens)
    batch.add(std::span(sentence).first(full.encoder_layers > 0 ? 16 : 0), sentence);

  const auto bytes = [&] {
    const Transformer model(small);
    const Weights<float> weights(model.layout());
    Tape<float> tape;
    model.features<float>({tape, weights}, batch);
    return static_cast<double>(tape.bytes());
  };
  const double before = bytes();
  ++(stack == Stack::encoder ? small.encoder_layers : small.decoder_layers);
  return (bytes() - before) / sizeof(float) / kTokens * static_cast<double>(full.dim) / kWidth;
}

class Estimate {
 public:
  Estimate(const Transformer& model, const Workload& work)
      : config_(model.config()), number_bytes_(static_cast<double>(work.number_bytes)) {
    const auto shards = static_cast<double>(work.shards);
    const auto workers = static_cast<double>(std::min(work.shards, work.threads));
    const double source = static_cast<double>(work.batch.source_tokens) / shards;
    const double target =
        static_cast<double>(work.batch.target_tokens) / shards + (config_.encoder_layers == 0 ? source : 0);
    for (const Stack stack : model.stacks()) {
      const bool encoder = stack == Stack::encoder;
      stacks_.push_back({static_cast<double>(encoder ? config_.encoder_layers : config_.decoder_layers),
                         workers * (encoder ? source : target), kept_by_layer(config_, stack)});
    }
    constexpr double kProgram = 14 * 0x1p20;
    constexpr double kBookkeepingATensor = 600;
    const auto dim = static_cast<double>(config_.dim);
    const auto vocabulary = static_cast<double>(config_.vocab_size);
    const double gradient_pool = 4 * dim * static_cast<double>(std::max(config_.ffn_dim, config_.dim * 2));
    const double loss = vocabulary * (std::min(target, config_.dim <= 128 ? 150.0 : 300.0) +
                                      dim * (config_.tie_embeddings ? 2 : 4));
    fixed_ = kProgram + kBookkeepingATensor * static_cast<double>(model.layout()->tensors().size()) +
             number_bytes_ * (static_cast<double>(model.layout()->buffer_size()) *
                                  static_cast<double>(work.parameter_copies) +
                              workers * (gradient_pool + loss));
  }

  double activations(Index recompute) const {
    const auto span = static_cast<double>(recompute);
    double kept = 0;
    double replayed = 0;
    for (const StackSize& stack : stacks_) {
      const double layer = stack.tokens * stack.kept;
      kept += recompute == 0
                  ? stack.layers * layer
                  : std::ceil(stack.layers / span) * stack.tokens * static_cast<double>(config_.dim);
      replayed =
          std::max(replayed, (std::min(span, stack.layers) + 1) * layer);  // one more for the gradients
    }
    return number_bytes_ * (kept + replayed);
  }
  double total(Index recompute) const { return fixed_ + activations(recompute); }

 private:
  struct StackSize {
    double layers, tokens, kept;
  };
  const ModelConfig& config_;
  double number_bytes_;
  double fixed_ = 0;
  std::vector<StackSize> stacks_;
};

std::optional<double> labelled_number(const char* path, std::string_view label) {
  std::ifstream file(path);
  for (std::string word; file >> word && word != label;) {
  }
  double number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

MemoryPlan plan_memory(const Transformer& model, const Workload& workload, std::optional<Index> recompute) {
  const Estimate estimate(model, workload);
  const double available = available_memory() / static_cast<double>(workload.neighbours);
  Index leanest = 1;
  for (Index span = 2; span <= 256; ++span) {
    if (estimate.total(span) < estimate.total(leanest)) leanest = span;
  }
  if (!recompute) {
    // Keeping everything is fastest; one layer at a time is next, because that layer stays in cache.
    recompute = estimate.total(0) <= available / 2 ? 0 : 1;
    if (estimate.total(*recompute) > 0.8 * available) recompute = leanest;
  }
  const double bytes = estimate.total(*recompute);
  require(bytes <= available, "this model of {} parameters needs about {} of memory, and {} is available; {}",
          with_commas(model.layout()->parameter_count()), in_bytes(bytes), in_bytes(available),
          estimate.total(leanest) <= available ? fmt::format("it fits with --recompute {}", leanest)
                                               : "make the model or the batch smaller");
  return {*recompute, bytes};
}

Index choose_shards(const ModelConfig& model, const BatchSize& batch, Index cores) {
  // Every shard reads all the weights and adds to all the gradients, which fewer tokens would not repay.
  constexpr Index kFewestTokens = 24;
  const Index most_tokens = model.vocab_size > 1000 || model.dim > 128 ? 600 : 300;
  const Index rounds = (batch.target_tokens + cores * most_tokens - 1) / (cores * most_tokens);
  return std::max<Index>(1, std::min({cores * rounds, batch.pairs, batch.target_tokens / kFewestTokens}));
}

double available_memory() {
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  const double bytes = labelled_number("/proc/meminfo", "MemAvailable:").value_or(physical / 1024) * 1024;
  return std::min(bytes, detail::cgroup_memory().value_or(bytes));
}

double peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return labelled_number("/proc/self/status", "VmHWM:").value_or(static_cast<double>(usage.ru_maxrss)) * 1024;
}

}  // namespace deepnet::tools
