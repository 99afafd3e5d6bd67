#include "tools/studies/probe.hpp"

#include "engine/system_memory.hpp"
#include "models/training/memory_plan.hpp"

namespace deepnet::tools {
namespace {

template <Real T>
void save_logits(const Transformer& model, const Weights<T>& weights, const ProbeRequest& request) {
  Tape<T> tape;
  tape.use(request.engine.products);
  const Scope<T> inference(tape, Recording::off);
  TensorWriter file;
  file.add<T>("logits", model.logits<T>({tape, weights}, request.batch).value());
  file.write(request.logits_file, {{"format", "pt"}, {"deepnet_probe", "logits"}});
}

template <Real T>
ProbeResult probe_in(const Transformer& model, const ModelSource& source, const ProbeRequest& request) {
  const bool saving = !request.gradients_file.empty();
  const Workload workload{
      .batch = size_of(request.batch), .number_bytes = sizeof(T), .parameter_copies = saving ? 2 : 1};
  const bool loaded = !source.is_fresh();
  const ProbeOptions options{
      .label_smoothing = request.label_smoothing,
      .skip_blocks = request.skip_blocks,
      .dropout_key = Key(request.engine.seed).fold("dropout"),
      .recompute = plan_memory(model, workload, request.engine.recompute).recompute,
      .products = request.engine.products,
      .on_skipping = [&](double done) { request.on_stage("skipping blocks of layers", done); },
      .lens = loaded && !request.tokens_are_random};
  request.on_stage(loaded ? "loading the weights" : "drawing the weights", 0);
  const Weights<T> weights = source.weights<T>(model, request.engine.seed);

  std::optional<Gradients<T>> gradients;
  if (saving) gradients.emplace(model.layout());
  request.on_stage("running forward and backward", 0);
  ProbeResult result = probe(model, weights, request.batch, options, gradients ? &*gradients : nullptr);
  request.on_stage("saving", 0);
  if (gradients) save_weights(request.gradients_file, gradients->values(), {{"deepnet_probe", "gradients"}});
  if (!request.logits_file.empty()) save_logits(model, weights, request);
  request.on_stage("", 0);
  return result;
}

/// The figures that layers and sublayers both have.
Json to_json(const LayerFigures& figures) {
  return {{"stack", name_of(figures.place.stack)},
          {"layer", figures.place.layer},
          {"grad_norm", figures.grad_norm},
          {"weight_norm", figures.weight_norm},
          {"output_rms", figures.output_rms},
          {"branch_ratio", figures.branch_ratio},
          {"norm_input_rms", or_null(figures.norm_input_rms)},
          {"attention_entropy", or_null(figures.attention_entropy)}};
}

}  // namespace

ProbeReport run_probe(const Transformer& model, const ModelSource& source, const ProbeRequest& request) {
  ProbeResult result = request.precision == Precision::f32 ? probe_in<float>(model, source, request)
                                                           : probe_in<double>(model, source, request);
  return {describe(model), request.precision, std::move(result),
          peak_memory(),   source.name(),     request.batch_name};
}

Json to_json(const ProbeReport& report) {
  const ProbeResult& result = report.result;
  Json json{{"kind", "probe"},
            {"format_version", 1},
            {"model", to_json(report.model)},
            {"weights", report.weights},
            {"data", report.data},
            {"precision", kPrecisions[report.precision]},
            {"peak_memory_bytes", std::llround(report.peak_memory_bytes)},
            {"loss", result.loss},
            {"grad_norm", result.grad_norm}};
  for (const LayerFigures& layer : result.statistics.layers) {
    json["layers"].push_back(to_json(layer));
    json["layers"].back().update({{"output_grad_norm", layer.output_grad_norm},
                                  {"turn_degrees", layer.turn_degrees},
                                  {"token_similarity", or_null(layer.token_similarity)},
                                  {"lens_loss", or_null(layer.lens_loss)},
                                  {"stream_gain", or_null(layer.stream_gain)}});
  }
  for (const LayerFigures& sublayer : result.statistics.sublayers) {
    json["sublayers"].push_back(to_json(sublayer));
    json["sublayers"].back()["sublayer"] = name_of(sublayer.place.block);
  }
  for (const SkippedBlock& block : result.skipped) {
    json["skipped"].push_back({{"stack", name_of(block.stack)},
                               {"first_layer", block.layers.first},
                               {"last_layer", block.layers.last - 1},
                               {"loss", block.loss},
                               {"loss_increase", block.loss_increase}});
  }
  return json;
}

}  // namespace deepnet::tools
