#include "models/transformer.hpp"

#include <limits>

#include "models/network.hpp"

namespace deepnet {
namespace detail {
namespace {

/// Lays out sentences on the tape; `write(pair, to)` copies one there, and `size(pair)` gives its length.
template <Real T, typename Size, typename Write>
StackInput lay_out(Tape<T>& tape, Range pairs, Size size, Write write) {
  const auto offsets = tape.template scratch<std::int32_t>(pairs.size() + 1);
  offsets[0] = 0;
  for (Index i = 0; i < pairs.size(); ++i) {
    const Index end = offsets[i] + size(pairs.first + i);
    require(end <= std::numeric_limits<std::int32_t>::max(), "the batch has too many tokens");
    offsets[i + 1] = static_cast<std::int32_t>(end);
  }
  const auto tokens = tape.template scratch<Token>(offsets.back());
  const auto positions = tape.template scratch<std::int32_t>(offsets.back());
  const auto row_keys = tape.template scratch<std::uint32_t>(offsets.back());
  for (Index i = 0; i < pairs.size(); ++i) {
    write(pairs.first + i, tokens.data() + offsets[i]);
    const Key sentence(pairs.first + i);
    for (std::int32_t row = offsets[i]; row < offsets[i + 1]; ++row) {
      positions[row] = row - offsets[i];
      row_keys[row] = static_cast<std::uint32_t>(sentence.fold(positions[row]).bits());
    }
  }
  return {tokens, positions, offsets, row_keys};
}

void check_pairs(const ModelConfig& config, const Batch& batch, Range pairs) {
  require(batch.source.size() == batch.target.size(), "the batch has {} sources but {} targets",
          batch.source.size(), batch.target.size());
  require(pairs.first >= 0 && pairs.first < pairs.last && pairs.last <= batch.size(),
          "a batch of {} pairs has no pairs from {} to {}", batch.size(), pairs.first, pairs.last);
  for (Index i = pairs.first; i < pairs.last; ++i) {
    require(!batch.target[i].empty(), "target {} is empty", i);
    require(
        config.decoder_layers > 0 || batch.source[i].size() == batch.target[i].size(),
        "an encoder-only model predicts one token a position, but source {} has {} tokens and its target {}",
        i, batch.source[i].size(), batch.target[i].size());
  }
}

/// The last stack's output, and the label of each of its rows.
template <Real T>
struct Forward {
  Forward(const Network& network, const Pass<T>& pass, const Batch& batch, Range pairs)
      : tables(network, pass) {
    check_pairs(network.config, batch, pairs);
    const auto prompt = [&](Index i) { return network.encoder ? std::span<const Token>() : batch.source[i]; };
    Context<T> context{pass, {}};
    if (network.encoder) {
      features = network.encode(pass, tables.encoder, batch.source, pairs, context.memory_sentences);
    }
    if (network.decoder) {
      const StackInput input = lay_out(
          pass.tape, pairs, [&](Index i) { return length(prompt(i)) + length(batch.target[i]); },
          [&](Index i, Token* to) {  // bos, any prompt, and the target without its last token
            *to = kBos;
            std::copy(batch.target[i].begin(), batch.target[i].end() - 1,
                      std::ranges::copy(prompt(i), to + 1).out);
          });
      context.memory = features;
      features = network.run(Stack::decoder, tables.decoder, input, context);
    }

    labels = pass.tape.template scratch<Token>(features.rows());
    Token* to = labels.data();
    for (Index i = pairs.first; i < pairs.last; ++i) {
      to = std::ranges::copy(batch.target[i], std::fill_n(to, prompt(i).size(), kUnscored)).out;
    }
  }

  Network::Tables<T> tables;
  Var<T> features;
  std::span<Token> labels;
};

}  // namespace

Network::Network(ModelConfig model, const Scheme& scheme) : config(std::move(model)) {
  config.scheme = scheme.name;
  ModelConfig checked = config;
  const auto is_this = [&](const Scheme& other) {
    return other.name == scheme.name && other.plan == scheme.plan;
  };
  if (std::ranges::none_of(schemes(), is_this)) {  // a user's own scheme may read α, β and the formulas
    checked.scheme = "deepnorm";
    checked.custom = {};
  }
  checked.validate();

  auto building = std::make_shared<Layout>();
  Parameter tied;
  const auto add_table = [&](Stack stack, const char* name) {
    if (config.tie_embeddings && tied) return tied;
    return tied = building->add({{fmt::format("{}.{}.weight", name_of(stack), name),
                                  {config.vocab_size, config.dim},
                                  0,
                                  1 / std::sqrt(static_cast<double>(config.dim))}});
  };
  if (config.encoder_layers > 0) {
    encoder_table = add_table(Stack::encoder, "embed_tokens");
    encoder.emplace(*building, places, scheme, Depth{config, Stack::encoder});
  }
  if (config.decoder_layers > 0) {
    decoder_table = add_table(Stack::decoder, "embed_tokens");
    decoder.emplace(*building, places, scheme, Depth{config, Stack::decoder});
  }
  output_table = add_table(decoder ? Stack::decoder : Stack::encoder, "output_projection");
  layout = std::move(building);
}

template <Real T>
Network::Tables<T>::Tables(const Network& network, const Pass<T>& pass) {
  require(pass.weights.layout() == network.layout, "these weights belong to another model");
  if (network.config.tie_embeddings) {
    encoder = decoder = output = pass[network.output_table];
    return;
  }
  encoder = pass[network.encoder_table];
  decoder = pass[network.decoder_table];
  output = pass[network.output_table];
}

template <Real T>
Var<T> Network::encode(const Pass<T>& pass, Var<T> table, const Sentences& sources, Range pairs,
                       Offsets& sentences) const {
  const StackInput input = lay_out(
      pass.tape, pairs, [&](Index i) { return length(sources[i]); },
      [&](Index i, Token* to) {
        require(!sources[i].empty(), "source {} is empty", i);
        std::ranges::copy(sources[i], to);
      });
  sentences = input.sentences;
  return run(Stack::encoder, table, input, Context<T>{pass, {}});
}

template <Real T>
Var<T> Network::run(Stack stack, Var<T> table, const StackInput& input, Context<T> context) const {
  context.sentences = input.sentences;
  context.row_keys = input.row_keys;
  context.causal = stack == Stack::decoder;
  context.dropout_rate = config.dropout;
  const Context<T>& kept =
      table.tape().keep(std::span<const Context<T>>(&context, 1))[0];  // for recomputation

  const Var<T> x =
      dropout(embedding(table, input.tokens, input.positions), kept.dropout(context.causal ? -2 : -1));
  return (stack == Stack::encoder ? *encoder : *decoder)(x, kept);
}

template struct Network::Tables<float>;
template struct Network::Tables<double>;
template Var<float> Network::encode(const Pass<float>&, Var<float>, const Sentences&, Range, Offsets&) const;
template Var<double> Network::encode(const Pass<double>&, Var<double>, const Sentences&, Range,
                                     Offsets&) const;
template Var<float> Network::run(Stack, Var<float>, const StackInput&, Context<float>) const;
template Var<double> Network::run(Stack, Var<double>, const StackInput&, Context<double>) const;

}  // namespace detail

Transformer::Transformer(const ModelConfig& config) : Transformer(config, find_scheme(config.scheme)) {}
Transformer::Transformer(const ModelConfig& config, const Scheme& scheme)
    : network_(std::make_shared<detail::Network>(config, scheme)) {}

const ModelConfig& Transformer::config() const { return network_->config; }
const std::shared_ptr<const Layout>& Transformer::layout() const { return network_->layout; }
const std::vector<Place>& Transformer::places() const { return network_->places; }

std::vector<Stack> Transformer::stacks() const {
  std::vector<Stack> stacks;
  if (network_->encoder) stacks.push_back(Stack::encoder);
  if (network_->decoder) stacks.push_back(Stack::decoder);
  return stacks;
}

const StackPlan& Transformer::plan(Stack stack) const {
  const auto& layers = stack == Stack::encoder ? network_->encoder : network_->decoder;
  require(layers.has_value(), "the model has no {}", name_of(stack));
  return layers->plan();
}

template <Real T>
Var<T> Transformer::features(const Pass<T>& pass, const Batch& batch) const {
  return detail::Forward<T>(*network_, pass, batch, {0, batch.size()}).features;
}

template <Real T>
Var<T> Transformer::logits(const Pass<T>& pass, const Batch& batch) const {
  const detail::Forward<T> forward(*network_, pass, batch, {0, batch.size()});
  return linear(forward.features, forward.tables.output);
}

template <Real T>
Var<T> Transformer::loss(const Pass<T>& pass, const Batch& batch, const LossOptions& options) const {
  const detail::Forward<T> forward(*network_, pass, batch, options.pairs.value_or(Range{0, batch.size()}));
  return projection_loss(forward.features, forward.tables.output, forward.labels, options.label_smoothing,
                         1 / static_cast<double>(batch.target.tokens().size()), options.totals);
}

template Var<float> Transformer::features(const Pass<float>&, const Batch&) const;
template Var<double> Transformer::features(const Pass<double>&, const Batch&) const;
template Var<float> Transformer::logits(const Pass<float>&, const Batch&) const;
template Var<double> Transformer::logits(const Pass<double>&, const Batch&) const;
template Var<float> Transformer::loss(const Pass<float>&, const Batch&, const LossOptions&) const;
template Var<double> Transformer::loss(const Pass<double>&, const Batch&, const LossOptions&) const;

}  // namespace deepnet
