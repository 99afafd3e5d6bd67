#include "tools/diagnostics/probe.hpp"

#include "tools/evaluate/evaluation.hpp"
#include "tools/store/foreign_weights.hpp"
#include "tools/train/resources.hpp"

namespace deepnet::tools {
namespace {

template <Real T>
std::vector<SkippedBlock> skip_each_block(const Transformer& model, const Weights<T>& weights,
                                          const ProbeRequest& request) {
  std::vector<SkippedBlock> blocks;
  Index before = 0;
  for (const Stack stack : model.stacks()) {
    const auto layers = static_cast<Index>(Depth{model.config(), stack}.layers());
    const Index count = std::min(request.skip_blocks, layers);
    for (Index i = 0; i < count; ++i) {
      const Range block{layers * i / count, layers * (i + 1) / count};
      blocks.push_back({stack, block,
                        mean_loss(model, weights, request.batch, request.engine.products,
                                  {before + block.first, before + block.last})});
    }
    before += layers;
  }
  return blocks;
}

Json row_of(const Figures& figures) {
  return {{"stack", name_of(figures.place.stack)},
          {"layer", figures.place.layer},
          {"grad_norm", figures.grad_norm},
          {"weight_norm", figures.weight_norm},
          {"output_rms", figures.output_rms},
          {"branch_ratio", figures.branch_ratio},
          {"norm_input_rms", figures.norm_input_rms ? Json(*figures.norm_input_rms) : Json()}};
}

Sentences read_side(const Json& json, const char* side, const std::string& origin, Index vocab_size,
                    bool may_be_empty) {
  require(json.is_object() && json.contains(side) && json[side].is_array(),
          "{} needs \"{}\", a list of lists of token ids", origin, side);
  Sentences sentences;
  for (const Json& ids : json[side]) {
    const std::string where = fmt::format("{}: {} {}", origin, side, sentences.size());
    require(ids.is_array() && (may_be_empty || !ids.empty()), "{} is not a list of one or more token ids",
            where);
    require(length(ids) <= kMaxPositions, "{} has more than the limit of {} tokens", where, kMaxPositions);
    std::vector<Token> tokens;
    for (const Json& id : ids) {
      const double value = id.is_number() ? id.get<double>() : -1;
      require(value >= 0 && value < static_cast<double>(vocab_size) && value == std::floor(value),
              "{} holds {:.20}, but the token ids are 0 to {}", where, to_text(id), vocab_size - 1);
      tokens.push_back(static_cast<Token>(value));
    }
    sentences.add(tokens);
  }
  return sentences;
}

}  // namespace

template <Real T>
ProbeResult probe(const Transformer& model, const ProbeRequest& request) {
  const Batch& batch = request.batch;
  const bool saving = !request.gradients_file.empty();
  const MemoryPlan memory =
      plan_memory(model,
                  {{batch.size(), length(batch.source.tokens()), length(batch.target.tokens())},
                   1,
                   1,
                   sizeof(T),
                   saving ? 2 : 1},
                  request.engine.recompute);
  const Products products = request.engine.products;
  const Key key(request.engine.seed);
  const Weights<T> weights = request.weights != nullptr ? weights_in<T>(*request.weights, model)
                                                        : model.initial_weights<T>(key.fold("weights"));

  Gradients<T> gradients(model.layout(), saving ? Gradients<T>::Keep::values : Gradients<T>::Keep::norms);
  Recorder<T> recorder(model, true);
  recorder.begin(1);
  LossTotals totals;
  gradients.sum_over(1, [&](Index, Tape<T>& tape, GradientSink<T>& sink) {
    tape.use(products);
    const Pass<T> pass{tape, weights, &sink, &recorder.observer(0), key.fold("dropout"), memory.recompute};
    tape.backward(model.loss(pass, batch, {request.label_smoothing, {}, &totals}));
  });
  recorder.finish(gradients, nullptr, weights);
  if (saving) {
    TensorWriter file;
    detail::add_weights<T>(file, gradients.values());
    file.write(request.gradients_file, {{"format", "pt"}, {"deepnet_probe", "gradients"}});
  }
  if (!request.logits_file.empty()) {
    Tape<T> tape;
    tape.use(products);
    const Scope<T> inference(tape, Recording::off);
    TensorWriter file;
    file.add<T>("logits", model.logits<T>({tape, weights}, batch).value());
    file.write(request.logits_file, {{"format", "pt"}, {"deepnet_probe", "logits"}});
  }
  return {totals.loss / static_cast<double>(totals.tokens),
          gradients.norm(),
          request.skip_blocks > 0 ? mean_loss(model, weights, batch, products) : 0,
          recorder.layers(),
          recorder.sublayers(),
          skip_each_block(model, weights, request)};
}
template ProbeResult probe<float>(const Transformer&, const ProbeRequest&);
template ProbeResult probe<double>(const Transformer&, const ProbeRequest&);

Json to_json(const ProbeResult& result) {
  Json json{{"loss", result.loss}, {"grad_norm", result.grad_norm}};
  for (const Figures& layer : result.layers) {
    json["layers"].push_back(row_of(layer));
    json["layers"].back().update(
        {{"output_grad_norm", layer.output_grad_norm}, {"turn_degrees", layer.turn_degrees}});
  }
  for (const Figures& sublayer : result.sublayers) {
    json["sublayers"].push_back(row_of(sublayer));
    json["sublayers"].back()["sublayer"] = name_of(sublayer.place.block);
  }
  for (const SkippedBlock& block : result.skipped) {
    json["skipped"].push_back({{"stack", name_of(block.stack)},
                               {"first_layer", block.layers.first},
                               {"last_layer", block.layers.last - 1},
                               {"loss", block.loss},
                               {"loss_increase", block.loss - result.plain_loss}});
  }
  return json;
}

Batch read_batch(const Path& path, const ModelConfig& model) {
  const Json json = read_json(path);
  Batch batch{{}, read_side(json, "target", path.string(), model.vocab_size, false)};
  if (json.contains("source") || model.encoder_layers > 0) {
    batch.source = read_side(json, "source", path.string(), model.vocab_size, model.encoder_layers == 0);
  }
  if (model.encoder_layers == 0 && batch.source.size() == 0) {
    while (batch.source.size() < batch.size()) batch.source.add({});
  }
  require(batch.size() > 0 && batch.source.size() == batch.size(), "{} has {} sources and {} targets",
          path.string(), batch.source.size(), batch.size());
  return batch;
}

}  // namespace deepnet::tools
