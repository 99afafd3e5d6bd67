#include "tools/probe/run.hpp"

#include "engine/system_memory.hpp"
#include "models/training/memory_plan.hpp"

namespace deepnet::tools {
namespace {

constexpr const char* kCorpusStage = "probing the corpus";

ProductPrecision of_products(Precision precision) {
  if (precision == Precision::bf16) return ProductPrecision::bf16;
  return precision == Precision::i16 ? ProductPrecision::i16 : ProductPrecision::f32;
}

template <Real T>
void save_logits(const Transformer& model, const Weights<T>& weights, const ProbeRequest& request) {
  Tape<T> tape;
  tape.use(request.engine.products);
  tape.use(of_products(request.precision));
  const Scope<T> inference(tape, Recording::off);
  TensorWriter file;
  file.add<T>("logits", model.logits<T>({tape, weights}, request.batch).value());
  file.write(request.logits_file, {{"format", "pt"}, {"deepnet_probe", "logits"}});
}

template <Real T>
ProbeResult probe_in(const Transformer& model, const ModelSource& source, const ProbeRequest& request) {
  const bool saving = !request.gradients_file.empty();
  constexpr Index kBatchTokens = 1024;  // of a corpus
  const Index most_tokens = request.corpus != nullptr ? std::max(kBatchTokens, request.corpus->window()) : 0;
  const Workload workload{
      .batch = request.corpus != nullptr
                   ? BatchSize{1, model.config().encoder_layers > 0 ? most_tokens : 0, most_tokens}
                   : size_of(request.batch),
      .number_bytes = sizeof(T),
      .parameter_copies = saving || request.corpus != nullptr ? 2 : 1,
      .loops = model.loops_for(request.batch)};
  const bool loaded = source.stored.has_value();
  const ProbeOptions options{.label_smoothing = request.label_smoothing,
                             .skip_blocks = request.skip_blocks,
                             .dropout_key = Key(request.engine.seed).fold("dropout"),
                             .recompute = plan_memory(model, workload, request.engine.recompute).recompute,
                             .products = request.engine.products,
                             .on_skipping =
                                 [&](double done) {
                                   request.corpus != nullptr
                                       ? request.on_stage(kCorpusStage, 0)
                                       : request.on_stage("skipping blocks of layers", done);
                                 },
                             .lens = loaded && !request.tokens_are_random,
                             .precision = of_products(request.precision)};
  request.on_stage(loaded ? "loading the weights" : "drawing the weights", 0);
  const Weights<T> weights = source.weights<T>(model, request.engine.seed);

  std::optional<Gradients<T>> gradients;
  if (saving || request.corpus != nullptr) gradients.emplace(model.layout());
  ProbeResult result;
  if (request.corpus != nullptr) {
    const auto batches = [&](Callback<const Batch&> take) {
      request.corpus->read(kBatchTokens, [&](const Batch& batch) {
        request.on_stage(kCorpusStage, 0);
        take(batch);
      });
    };
    result = probe(model, weights, Batches(batches), options, gradients.value());
  } else {
    request.on_stage("running forward and backward", 0);
    result = probe(model, weights, request.batch, options, gradients ? &*gradients : nullptr);
  }
  if (request.show_tokens) result.tokens = view_tokens(model, weights, request.batch);
  request.on_stage("saving", 0);
  if (saving)
    save_weights(request.gradients_file, gradients.value().values(), {{"deepnet_probe", "gradients"}});
  if (!request.logits_file.empty()) save_logits(model, weights, request);
  request.on_stage("", 0);
  return result;
}

}  // namespace

ProbeReport run_probe(const Transformer& model, const ModelSource& source, const ProbeRequest& request) {
  ProbeResult result = request.precision != Precision::f64 ? probe_in<float>(model, source, request)
                                                           : probe_in<double>(model, source, request);
  return {describe(model, request.batch),
          request.precision,
          std::move(result),
          peak_memory(),
          source.name(),
          request.batch_name};
}

}  // namespace deepnet::tools
