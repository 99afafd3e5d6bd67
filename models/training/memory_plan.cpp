#include "models/training/memory_plan.hpp"

#include <numeric>

#include "engine/division.hpp"
#include "engine/system_memory.hpp"
#include "models/decoding/search_plan.hpp"
#include "models/files/amounts.hpp"
#include "ops/gradients.hpp"
#include "ops/kernels/attention.hpp"

namespace deepnet {
namespace {

constexpr double kMiB = 0x1p20;
/// A tape's two arenas grow by huge pages, and a thread has a stack and a heap.
constexpr double kBytesAThread = 2 * kMiB;

/// Of the feed-forward network's first product.
Index hidden_columns(const ModelConfig& model) {
  return model.activation == Activation::swiglu ? 2 * model.ffn_dim : model.ffn_dim;
}

/// What one more layer of a stack adds to a tape.
struct LayerCost {
  double bytes;  ///< nodes and closures, which outweigh the numbers in a narrow model
  double numbers_a_token;
  /// And so much more for each earlier layer that it reads.
  double bytes_a_read = 0;
  double numbers_a_read = 0;
};

/// It is measured on a narrow and shallow copy of the model, so that it is right for any scheme.
LayerCost measure_layer(const ModelConfig& full, const Scheme& scheme, Stack stack, bool reads_earlier) {
  constexpr Index kSentence = 16;
  ModelConfig small = full;
  // One group of heads, so that the keys keep their share of the width.
  small.heads = full.heads / full.key_value_heads();
  small.kv_heads = 1;
  small.dim = std::min(full.dim, round_up(64, 2 * small.heads));
  small.head_dim = round_up(divided_up(full.head_dim * full.key_value_heads() * small.dim, full.dim), 2);
  small.rotary_dim = std::min<Index>(full.rotary_dim, 2);
  small.learned_positions = kSentence;
  small.ffn_dim = std::clamp<Index>(full.ffn_dim * small.dim / full.dim, 1, 64 * small.dim);
  small.vocab_size = kFirstWord;
  small.padding_token.reset();
  small.custom = {full.custom.norm, full.custom.placement};
  small.encoder_layers = std::min<Index>(full.encoder_layers, 1);
  small.decoder_layers = std::min<Index>(full.decoder_layers, 1);
  small.loops = std::min<Index>(full.loops, 2);
  small.spare_loops.reset();
  const auto deeper_by = [&](Index layers) {
    ModelConfig deeper = small;
    (stack == Stack::encoder ? deeper.encoder_layers : deeper.decoder_layers) += layers;
    return deeper;
  };

  struct Watcher final : Observer<float> {
    void see(const Observation<float>& /*observation*/) override {}
  };
  const auto tape_bytes = [&](const ModelConfig& config, Index sentences) {
    const std::vector<Token> sentence(kSentence, kEos);
    Batch batch;
    while (batch.size() < sentences)
      batch.add(std::span(sentence).first(config.encoder_layers > 0 ? kSentence : 0), sentence);
    const Transformer model(config, scheme);
    const Weights<float> weights(model.layout());
    Gradients<float> gradients(model.layout(), Gradients<float>::Keep::norms);
    Watcher watcher;
    Index bytes = 0;
    gradients.sum_over(1, [&](Index /*shard*/, Tape<float>& tape, GradientSink<float>& sink) {
      const Var<float> loss = model.loss<float>({tape, weights, &sink, &watcher}, batch);
      bytes = tape.bytes();
      tape.backward(loss);
    });
    return static_cast<double>(bytes);
  };
  const auto cost_of_layer = [&](Index number) -> LayerCost {
    const auto added = [&](Index sentences) {
      return (tape_bytes(deeper_by(number), sentences) - tape_bytes(deeper_by(number - 1), sentences)) /
             static_cast<double>(small.loops);
    };
    const double one_sentence = added(1);
    const double a_sentence = added(2) - one_sentence;
    return {one_sentence - a_sentence, a_sentence / kSentence / sizeof(float) *
                                           static_cast<double>(full.dim) / static_cast<double>(small.dim)};
  };
  LayerCost second = cost_of_layer(1);
  if (!reads_earlier) return second;
  const LayerCost third = cost_of_layer(2);
  second.bytes_a_read = std::max(0.0, third.bytes - second.bytes);
  second.numbers_a_read = std::max(0.0, third.numbers_a_token - second.numbers_a_token);
  return second;
}

LayerCost layer_cost(const Transformer& model, Stack stack) {
  try {
    return measure_layer(model.config(), model.scheme(), stack, model.plan(stack).earlier_every > 0);
  } catch (const std::exception&) {
    // A user's scheme may have been written for one width or depth alone.
    const Scheme& usual = find_scheme("prenorm");
    return measure_layer(under_scheme(model.config(), usual), usual, stack, false);
  }
}

class Estimate {
 public:
  Estimate(const Transformer& model, const Workload& work) : work_(work) {
    const ModelConfig& config = model.config();
    const auto number_bytes = static_cast<double>(work.number_bytes);
    const auto dim = static_cast<double>(config.dim);
    const auto shards = static_cast<double>(work.shards);
    const auto workers = static_cast<double>(std::min(work.shards, work.threads));
    const double source = static_cast<double>(work.batch.source_tokens) / shards;
    const double target =
        static_cast<double>(work.batch.target_tokens) / shards + (config.encoder_layers == 0 ? source : 0);
    const auto loops = static_cast<double>(work.loops.value_or(config.loops));
    for (const Stack stack : model.stacks()) {
      const double token_bytes = number_bytes * (stack == Stack::encoder ? source : target);
      LayerCost cost = layer_cost(model, stack);
      // In a long sentence, each attention also keeps two numbers a head.
      if (std::max(source, target) * shards > static_cast<double>(work.batch.pairs * kernels::kShortSentence))
        cost.numbers_a_token +=
            static_cast<double>(2 * config.heads * (stack == model.stacks().front() ? 1 : 2));
      const StackPlan& plan = model.plan(stack);
      const Index layers = Depth{config, stack}.own_layers();
      const auto kept = static_cast<double>(plan.kept_inputs(layers));
      stacks_.push_back(
          {.layers = static_cast<double>(layers) * loops,
           .kept = kept * loops,
           .kept_a_loop = kept,
           .a_layer = workers * (cost.bytes + token_bytes * cost.numbers_a_token),
           .all_reads = kept * workers * (cost.bytes_a_read + token_bytes * cost.numbers_a_read),
           .a_checkpoint = workers * token_bytes * dim * static_cast<double>(plan.streams)});
    }

    // The constants are fitted to measured peaks.
    const auto tensors = static_cast<double>(model.layout()->tensors().size());
    const double resident = work.resident_bytes > 0 ? work.resident_bytes : 12 * kMiB + 400 * tensors;
    const double saving_and_logging =
        520 * tensors + 200 * shards * loops * static_cast<double>(model.places().size());
    const double weights = number_bytes * static_cast<double>(model.layout()->buffer_size());
    always_ = resident + kMiB + saving_and_logging + weights;

    const double gradient_pool =
        4 * dim * static_cast<double>(std::max(hidden_columns(config), config.dim * 2));
    const double loss = static_cast<double>(config.vocab_size) *
                        (std::min(target, config.dim <= 128 ? 150.0 : 300.0) + 2 * dim);
    training_ = weights * static_cast<double>(work.parameter_copies - 1) +
                workers * (number_bytes * (gradient_pool + loss) + kBytesAThread);
    if (loops == 1) return;
    // Each thread sums the loops' gradients on its tape, and an update's log sums each loop's over the
    // shards.
    double looped = 0;
    for (const TensorInfo& tensor : model.layout()->tensors())
      looped += tensor.sublayer < 0 ? 0 : static_cast<double>(tensor.shape.size());
    training_ += looped * (workers * number_bytes + (work.logs_updates ? loops * sizeof(double) : 0));
  }

  double total(Index recompute) const {
    const double training = training_ + activations(recompute);
    return always_ + (work_.decodes_while_training ? training + work_.decoding_bytes
                                                   : std::max(training, work_.decoding_bytes));
  }

 private:
  /// Bytes over all threads.
  struct StackSize {
    double layers;
    double kept, kept_a_loop;  // the layers whose input later ones read
    double a_layer;
    double all_reads;  // what reading them adds to the last layer
    double a_checkpoint;
  };

  double activations(Index recompute) const {
    const auto span = static_cast<double>(recompute);
    double kept = 0;
    double replayed = 0;
    for (const StackSize& stack : stacks_) {
      const double checkpoints =
          recompute == 0 ? 0 : std::min(stack.layers, std::ceil(stack.layers / span) + stack.kept);
      kept += recompute == 0 ? stack.layers * (stack.a_layer + stack.all_reads / 2)
                             : checkpoints * stack.a_checkpoint;
      // One more layer for the gradients, and one gradient for each input that is read.
      const double longest = std::min(span, stack.layers / std::max(stack.kept, 1.0));
      replayed = std::max(replayed, (longest + 1) * (stack.a_layer + stack.all_reads) +
                                        stack.kept_a_loop * stack.a_checkpoint);
    }
    return kept + replayed;
  }

  const Workload& work_;
  double always_ = 0;
  double training_ = 0;  // besides the activations
  std::vector<StackSize> stacks_;
};

}  // namespace

MemoryPlan plan_memory(const Transformer& model, const Workload& workload, std::optional<Index> recompute) {
  const Estimate estimate(model, workload);
  // The estimate counts what the process holds already, which the system no longer offers.
  const double available = workload.budget.value_or(
      available_memory() / static_cast<double>(workload.neighbours) + workload.resident_bytes);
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

double decoding_memory(const Transformer& transformer, const Batch& pairs, const SearchOptions& options,
                       Index threads) {
  const ModelConfig& model = transformer.config();
  const SearchPlan plan = plan_search(transformer, pairs.source, options);
  const auto a_cached_token = static_cast<double>(model.decoder_layers > 0 ? cached_numbers(transformer) : 0);
  constexpr double kGrowth = 1.4;  // the outputs' part of the cache grows by doubling
  const StackPlan& first = transformer.plan(transformer.stacks().front());
  const Index kept = first.kept_inputs(std::max(model.encoder_layers, model.decoder_layers));
  const auto a_running_token =
      static_cast<double>((8 + kept) * first.streams * model.dim + hidden_columns(model));
  std::vector<double> batches;
  for (const Range& batch : plan.batches) {
    double numbers = 0;
    for (Index i = batch.first; i < batch.last; ++i) {
      const Index source = length(pairs.source[plan.order[i]]);
      // A trained model writes about as much as the reference, and an untrained one up to the limit.
      const double output =
          static_cast<double>(length(pairs.target[plan.order[i]]) + output_limit(options, source)) / 2;
      numbers += static_cast<double>(source) * (a_cached_token + a_running_token) +
                 output * a_cached_token * kGrowth + static_cast<double>(model.vocab_size);
    }
    batches.push_back(numbers * sizeof(float) + kBytesAThread);
  }
  std::sort(batches.rbegin(), batches.rend());
  const Index attentions = model.encoder_layers > 0 ? 2 : 1;
  const Index a_layer = model.dim * (2 * attentions * (model.heads * model.head_size() + model.kv_dim()) +
                                     hidden_columns(model) + model.ffn_dim);
  const Index packed =
      model.decoder_layers > 0 ? model.decoder_layers * a_layer + model.vocab_size * model.dim : 0;
  return std::accumulate(batches.begin(), batches.begin() + std::min(threads, length(batches)),
                         static_cast<double>(packed) * sizeof(float));
}

BatchSize size_of(const Batch& batch) {
  return {batch.size(), length(batch.source.tokens()), length(batch.target.tokens())};
}

Index choose_shards(const ModelConfig& model, const BatchSize& batch, Index cores) {
  // Every shard reads all the weights and adds to all the gradients, which fewer tokens would not repay.
  constexpr Index kFewestTokens = 24;
  const Index most_tokens = model.vocab_size > 1000 || model.dim > 128 ? 600 : 300;
  const Index rounds = divided_up(batch.target_tokens, cores * most_tokens);
  return std::max<Index>(1, std::min({cores * rounds, batch.pairs, batch.target_tokens / kFewestTokens}));
}

}  // namespace deepnet
