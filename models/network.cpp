#include "models/network.hpp"

#include "models/description.hpp"

namespace deepnet::detail {
namespace {

void check_pairs(const ModelConfig& config, const Batch& batch, Range pairs) {
  require(batch.source.size() == batch.target.size(), "the batch has {} sources but {} targets",
          batch.source.size(), batch.target.size());
  require(pairs.first >= 0 && pairs.first < pairs.last && pairs.last <= batch.size(),
          "a batch of {} pairs has no pairs from {} to {}", batch.size(), pairs.first, pairs.last);
  for (Index i = pairs.first; i < pairs.last; ++i) {
    require(!batch.target[i].empty(), "target {} is empty", i);
    require(!batch.verbatim || (config.encoder_layers == 0 && batch.source[i].empty()),
            "a verbatim batch is for a decoder-only model, and has no sources");
    require(
        config.decoder_layers > 0 || batch.source[i].size() == batch.target[i].size(),
        "an encoder-only model predicts one token a position, but source {} has {} tokens and its target {}",
        i, batch.source[i].size(), batch.target[i].size());
  }
}

}  // namespace

Tower::Tower(Layout& layout, std::vector<Place>& places, const Scheme& scheme, const Depth& depth,
             Parameter tied)
    : stack(depth.stack),
      config(depth.model),
      first_tensor(length(layout.tensors())),
      embedding(LayerBuilder{layout, name_of(stack)}, embedding_of(config), tied),
      layers(layout, places, scheme, depth) {}

template <Real T>
Var<T> Tower::operator()(const StackInput& input, Context<T> context, Var<T> tied) const {
  context.sentences = input.sentences;
  context.row_keys = input.row_keys;
  context.dropout_rate = config.dropout;
  if (config.positions == Positions::rotary)
    context.rotation = {context.pass.tape, input.positions, config.dim / config.heads, config.rotary_base};
  // Recomputation reads the context during backward, so it must live on the tape.
  const Context<T>& kept = context.pass.tape.keep(std::span<const Context<T>>(&context, 1))[0];

  // The sublayers' masks are numbered from 0, and the embeddings' below that.
  const Dropout mask = kept.dropout(stack == Stack::encoder ? -1 : -2);
  return layers(dropout(embedding(input.tokens, input.positions, kept.pass, tied), mask), kept);
}

Network::Network(ModelConfig model, Scheme wiring) : config(std::move(model)), scheme(std::move(wiring)) {
  config.scheme = scheme.name;
  validate_for(config, {&scheme, 1});

  auto building = std::make_shared<Layout>();
  const auto build = [&](std::optional<Tower>& tower, Stack stack) {
    tower.emplace(*building, places, scheme, Depth{config, stack}, tied);
    if (config.tie_embeddings) tied = tower->embedding.table();
    reads_updates = reads_updates || tower->layers.reads_updates();
    if (const std::optional<double> part = tower->layers.fingerprint())
      fingerprint = fingerprint.value_or(0) + *part;
  };
  if (config.encoder_layers > 0) build(encoder, Stack::encoder);
  if (config.decoder_layers > 0) build(decoder, Stack::decoder);
  const LayerBuilder last{*building, name_of(decoder ? Stack::decoder : Stack::encoder)};
  output.emplace(last.child("output_projection"), config.vocab_size, config.dim, tied);
  building->description = to_metadata({config, fingerprint});
  layout = std::move(building);
}

template <Real T>
Var<T> Network::features(const Pass<T>& pass, const Batch& batch, Range pairs, Var<T> tied_table) const {
  check_pairs(config, batch, pairs);
  const Context<T> context = encode(pass, batch.source, pairs, tied_table);
  if (!decoder) return context.memory;
  return (*decoder)(decoder_input(pass.tape, batch, pairs, prompt()), context, tied_table);
}

template Var<float> Tower::operator()(const StackInput&, Context<float>, Var<float>) const;
template Var<float> Network::features(const Pass<float>&, const Batch&, Range, Var<float>) const;
template Var<double> Tower::operator()(const StackInput&, Context<double>, Var<double>) const;
template Var<double> Network::features(const Pass<double>&, const Batch&, Range, Var<double>) const;

}  // namespace deepnet::detail
