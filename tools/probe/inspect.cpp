#include "tools/probe/inspect.hpp"

#include "models/transformer/parts.hpp"
#include "tools/data/batch_file.hpp"
#include "tools/io/console.hpp"
#include "tools/io/text.hpp"
#include "tools/translate/translator.hpp"

namespace deepnet::tools {
namespace {

/// As training reads it: after any `tag`, and ending in eos.
std::vector<Index> ids_of(const Sentence& sentence, const StoredModel* stored, std::vector<Token> tag = {}) {
  if (const auto* ids = std::get_if<std::vector<Index>>(&sentence)) return *ids;
  require<UsageError>(stored != nullptr, "this model has no vocabulary, so give token ids in place of text");
  std::vector<Token> tokens = std::move(tag);
  stored->vocabulary.encode(squeeze_spaces(std::get<std::string>(sentence)), tokens);
  if (const auto unknown = std::ranges::count(tokens, kUnk); unknown > 0)
    warn(fmt::format("{} tokens are not in the vocabulary", unknown));
  tokens.push_back(kEos);
  require<UsageError>(length(tokens) <= stored->config.data.max_positions,
                      "the text has {} tokens, and the model's limit is {}", tokens.size(),
                      stored->config.data.max_positions);
  return {tokens.begin(), tokens.end()};
}

std::vector<std::string> layer_names(const Transformer& model, Index loops) {
  std::vector<std::string> names;
  model.for_each_sublayer(loops, [&](Index sublayer, Index loop) {
    const Place place = model.place_in_loop(sublayer, loop);
    if (place.block == Block::feed_forward) names.push_back(layer_name(place));
  });
  return names;
}

/// loop·sublayers + sublayer, for the sublayer whose output is that of each choice. `layers` are the names.
std::vector<Index> sublayers_of(const Transformer& model, Index loops, const std::vector<std::string>& layers,
                                const std::vector<LayerChoice>& choices) {
  std::map<std::string, Index> by_name;
  model.for_each_sublayer(loops, [&](Index sublayer, Index loop) {
    const Place place = model.place_in_loop(sublayer, loop);
    by_name[layer_name(place)] = by_name[layer_name(place) + "." + name_of(place.block)] =
        loop * length(model.places()) + sublayer;
  });
  std::vector<Index> sublayers;
  for (const LayerChoice& choice : choices) {
    if (const Index* number = std::get_if<Index>(&choice)) {
      require_within("a layer's number", *number, -length(layers), length(layers) - 1);
      sublayers.push_back(by_name[layers[*number < 0 ? *number + length(layers) : *number]]);
      continue;
    }
    const auto found = by_name.find(std::get<std::string>(choice));
    require<UsageError>(found != by_name.end(),
                        "the model has no layer '{:.60}'; its layers are {} to {}, and a sublayer adds "
                        ".self_attn, .encoder_attn or .ffn",
                        std::get<std::string>(choice), layers.front(), layers.back());
    sublayers.push_back(found->second);
  }
  return sublayers;
}

class Copier final : public Observer<float> {
 public:
  Copier(const std::vector<Index>& sublayers, Index a_loop) : outputs(sublayers.size()), a_loop_(a_loop) {
    for (Index i = 0; i < length(sublayers); ++i) wanted_.emplace(sublayers[i], i);
  }

  void see(const Observation<float>& seen) override {
    const auto [first, last] = wanted_.equal_range(seen.loop * a_loop_ + seen.sublayer);
    for (auto choice = first; choice != last; ++choice) {
      outputs[choice->second] = {.shape = seen.output.shape(),
                                 .activation = {seen.output.begin(), seen.output.end()},
                                 .gradient = {seen.output_grad.begin(), seen.output_grad.end()}};
    }
  }

  std::vector<Inspection::Output> outputs;

 private:
  Index a_loop_;
  std::multimap<Index, Index> wanted_;  // from a sublayer to its places in `outputs`
};

}  // namespace

Batch batch_of(const Transformer& model, const StoredModel* stored, const Sentence& source,
               const std::optional<Sentence>& target, const std::string& language) {
  const auto checked = [&](const Json& sides) { return batch_from(sides, "the input", model.config()); };
  const auto one = [](const std::vector<Index>& ids) { return Json::array({ids}); };
  const auto* text = std::get_if<std::string>(&source);
  if (!target && text == nullptr && !(model.config().decoder_layers == 0 && model.config().output_head)) {
    require<UsageError>(model.config().encoder_layers == 0, "this model needs a target for its loss too");
    return checked({{"tokens", one(ids_of(source, stored))}});
  }
  if (stored == nullptr)
    return checked(
        {{"source", one(ids_of(source, stored))}, {"target", one(ids_of(target.value_or(source), stored))}});

  Translator translator(*stored, language);
  if (translator.is_language_model()) {
    require<UsageError>(!target, "a language model predicts its input, so it takes no target");
    return checked({{"target", one(ids_of(source, stored))}});
  }
  const std::vector<Index> source_ids = ids_of(source, stored, translator.tag());
  const Sentence wanted =
      target ? *target : translator.translate({text, 1}, translator.default_options())[0].outputs[0].text;
  return checked({{"source", one(source_ids)}, {"target", one(ids_of(wanted, stored))}});
}

Inspection inspect(const Transformer& model, const Weights<float>& weights, const Batch& batch,
                   const std::optional<std::vector<LayerChoice>>& layers) {
  const Index loops = model.loops_for(batch);
  const std::vector<std::string> names = layer_names(model, loops);
  const std::vector<LayerChoice> chosen =
      layers.value_or(std::vector<LayerChoice>(names.begin(), names.end()));
  Copier copier(sublayers_of(model, loops, names, chosen), length(model.places()));
  Tape<float> tape;
  // One layer's activations at a time, so that any model that could be loaded fits.
  const Var<float> loss =
      model.loss<float>({.tape = tape, .weights = weights, .observer = &copier, .recompute = 1}, batch);
  tape.backward(loss);

  Inspection result{
      .loss = loss.item(), .layers = chosen, .outputs = std::move(copier.outputs), .tokens = {}};
  const Range pairs{0, batch.size()};
  for (const Stack stack : model.stacks()) {
    const StackInput input = stack == Stack::encoder
                                 ? encoder_input(tape, batch.source, pairs)
                                 : decoder_input(tape, batch, pairs, model.parts().prompt());
    result.tokens[stack] = {input.tokens.begin(), input.tokens.end()};
  }
  return result;
}

}  // namespace deepnet::tools
