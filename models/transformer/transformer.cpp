#include "models/transformer.hpp"

#include "models/description.hpp"
#include "models/transformer/parts.hpp"

namespace deepnet {
namespace {

void check_pairs(const ModelConfig& config, const Batch& batch, Range pairs) {
  require(batch.source.size() == batch.target.size(), "the batch has {} sources but {} targets",
          batch.source.size(), batch.target.size());
  require(pairs.first >= 0 && pairs.first < pairs.last && pairs.last <= batch.size(),
          "a batch of {} pairs has no pairs from {} to {}", batch.size(), pairs.first, pairs.last);
  for (Index i = pairs.first; i < pairs.last; ++i) {
    require(!batch.target[i].empty(), "target {} is empty", i);
    require(!batch.verbatim || config.encoder_layers == 0, "a verbatim batch is for a decoder-only model");
    require(
        config.decoder_layers > 0 || batch.source[i].size() == batch.target[i].size(),
        "an encoder-only model predicts one token a position, but source {} has {} tokens and its target {}",
        i, batch.source[i].size(), batch.target[i].size());
  }
}

/// The last stack's output for some pairs of a batch.
template <Real T>
Var<T> features_of(const Transformer& whole, const Pass<T>& pass, const Batch& batch, Range pairs,
                   Var<T> tied) {
  const Transformer::Parts& model = whole.parts();
  check_pairs(model.config, batch, pairs);
  const StackContext<T> context = model.encode(pass, batch.source, pairs, tied, whole.loops_for(batch));
  if (!model.decoder) return context.memory;
  return (*model.decoder)(decoder_input(pass.tape, batch, pairs, model.prompt()), context, tied);
}

/// The projection is a large part of the work, so if many rows are not scored, this takes them out.
template <Real T>
void drop_unscored(Var<T>& x, std::span<const Token>& labels) {
  const Index scored = length(labels) - std::ranges::count(labels, kUnscored);
  if (scored == 0 || 3 * scored > length(labels)) return;
  const std::span<Token> rows = x.tape().template scratch<Token>(scored);
  const std::span<Token> kept = x.tape().template scratch<Token>(scored);
  for (Token row = 0, count = 0; row < length(labels); ++row) {
    if (labels[row] == kUnscored) continue;
    rows[count] = row;
    kept[count++] = labels[row];
  }
  x = lookup<T>(x, rows);
  labels = kept;
}

}  // namespace

template <Real T>
Var<T> Transformer::loss(const Pass<T>& pass, const Batch& batch, const LossOptions& options) const {
  const Range pairs = options.pairs.value_or(Range{0, batch.size()});
  const Var<T> tied = parts_->tied_table(pass);
  return parts_->output_loss(features_of(*this, pass, batch, pairs, tied), batch, pass, options, tied);
}

template <Real T>
Var<T> Transformer::Parts::output_loss(Var<T> x, const Batch& batch, const Pass<T>& pass,
                                       const LossOptions& options, Var<T> tied_table) const {
  std::span<const Token> labels =
      labels_of(pass.tape, batch, options.pairs.value_or(Range{0, batch.size()}), prompt());
  drop_unscored(x, labels);
  const Output::Scoring scoring{options.divisor.value_or(batch.scored_tokens()), options.label_smoothing,
                                options.totals};
  return output->loss(x, labels, pass, scoring, tied_table);
}

template <Real T>
Var<T> Transformer::logits(const Pass<T>& pass, const Batch& batch) const {
  const Var<T> tied = parts_->tied_table(pass);
  return parts_->output->logits(features_of(*this, pass, batch, {0, batch.size()}, tied), pass, tied);
}

template <Real T>
Var<T> Transformer::features(const Pass<T>& pass, const Batch& batch) const {
  return features_of(*this, pass, batch, {0, batch.size()}, parts_->tied_table(pass));
}

template <Real T>
StackContext<T> Transformer::Parts::encode(const Pass<T>& pass, const Sentences& sources, Range pairs,
                                           Var<T> tied_table, Index loops) const {
  StackContext<T> context{.pass = pass, .loops = loops};
  if (!encoder) return context;
  const StackInput input = encoder_input(pass.tape, sources, pairs);
  context.memory = (*encoder)(input, context, tied_table);
  context.memory_sentences = input.sentences;
  return context;
}

Transformer::Transformer(const ModelConfig& config) : Transformer(config, find_scheme(config.scheme)) {}

Transformer::Transformer(const ModelConfig& config, const Scheme& scheme) {
  const auto parts = std::make_shared<Parts>();
  parts_ = parts;
  parts->config = config;
  parts->config.scheme = scheme.name;
  parts->scheme = scheme;
  validate_for(parts->config, {&scheme, 1});

  const auto layout = std::make_shared<Layout>();
  const auto build = [&](std::optional<LayerStack>& stack, Stack side) {
    stack.emplace(*layout, parts->places, scheme, Depth{parts->config, side}, parts->tied);
    if (config.tie_embeddings) parts->tied = stack->table();
  };
  if (config.encoder_layers > 0) build(parts->encoder, Stack::encoder);
  if (config.decoder_layers > 0) build(parts->decoder, Stack::decoder);
  const LayerBuilder last{*layout, name_of(stacks().back())};
  parts->output.emplace(last.child("output_projection"), config.vocab_size, config.dim, parts->tied);
  if (config.output_head) {
    const Depth depth{parts->config, stacks().back()};
    parts->output->add_head(depth.builder(*layout, last.name).child("head"), config.vocab_size, config.dim,
                            config.activation);
  }
  layout->description = to_metadata({parts->config, fingerprint()});
  parts->layout = layout;
}

const ModelConfig& Transformer::config() const { return parts_->config; }
const Scheme& Transformer::scheme() const { return parts_->scheme; }
const std::shared_ptr<const Layout>& Transformer::layout() const { return parts_->layout; }
const std::vector<Place>& Transformer::places() const { return parts_->places; }

Place Transformer::place_in_loop(Index sublayer, Index loop) const {
  Place place = places()[sublayer];
  place.layer += loop * Depth{config(), place.stack}.own_layers();
  return place;
}

Transformer Transformer::with_loops(Index loops) const {
  require_within("loops", loops, 1, ModelConfig::kMaxLoops);
  Transformer looped = *this;
  looped.loops_ = loops;
  return looped;
}

Index Transformer::loops_for(Index source_tokens, std::optional<Key> update) const {
  const ModelConfig& model = config();
  if (loops_ || !model.spare_loops) return loops_.value_or(model.loops);
  const Index needed = model.loops_needed(source_tokens);
  if (!update) return needed + *model.spare_loops;
  return std::min(model.loops, needed + Draws(update->fold("loops")).below(*model.spare_loops + 1));
}

std::vector<Stack> Transformer::stacks() const {
  std::vector<Stack> stacks;
  if (parts_->encoder) stacks.push_back(Stack::encoder);
  if (parts_->decoder) stacks.push_back(Stack::decoder);
  return stacks;
}

const StackPlan& Transformer::plan(Stack stack) const {
  require(parts_->stack(stack).has_value(), "the model has no {}", name_of(stack));
  return parts_->stack(stack)->plan();
}

bool Transformer::reads_updates() const {
  return std::ranges::any_of(stacks(), [&](Stack side) { return parts_->stack(side)->reads_updates(); });
}

std::optional<double> Transformer::fingerprint() const {
  std::optional<double> sum;
  for (const Stack side : stacks()) {
    if (const std::optional<double> part = parts_->stack(side)->fingerprint()) sum = sum.value_or(0) + *part;
  }
  return sum;
}

template Var<float> Transformer::loss(const Pass<float>&, const Batch&, const LossOptions&) const;
template Var<float> Transformer::logits(const Pass<float>&, const Batch&) const;
template Var<float> Transformer::features(const Pass<float>&, const Batch&) const;
template Var<float> Transformer::Parts::output_loss(Var<float>, const Batch&, const Pass<float>&,
                                                    const LossOptions&, Var<float>) const;
template StackContext<float> Transformer::Parts::encode(const Pass<float>&, const Sentences&, Range,
                                                        Var<float>, Index) const;
template Var<double> Transformer::loss(const Pass<double>&, const Batch&, const LossOptions&) const;
template Var<double> Transformer::logits(const Pass<double>&, const Batch&) const;
template Var<double> Transformer::features(const Pass<double>&, const Batch&) const;
template Var<double> Transformer::Parts::output_loss(Var<double>, const Batch&, const Pass<double>&,
                                                     const LossOptions&, Var<double>) const;
template StackContext<double> Transformer::Parts::encode(const Pass<double>&, const Sentences&, Range,
                                                         Var<double>, Index) const;

}  // namespace deepnet
