#include "tools/eval/evaluation.hpp"

#include <numbers>

#include "models/training/held_out_loss.hpp"
#include "tools/config/layer_list.hpp"
#include "tools/config/model_description.hpp"
#include "tools/io/progress.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

Settings EvalConfig::settings() {
  return concat({corpus.settings("CORPUS"),
                 {skipped_layers_setting(skipped)},
                 without(engine.settings(), {"seed", "recompute"}),
                 {precision_setting(precision)}});
}

Outcome evaluate_corpus(const TextModel& model, const Weights<float>& weights, const EvalConfig& config,
                        const Flags& flags, Caller& caller) {
  config.engine.validate();
  warn_of_slow_precision(config.precision, config.engine.products);
  const Index layers =
      (model.config().encoder_layers + model.config().decoder_layers) * model.transformer.loops_for(0);
  const std::vector<Range> skipped = layer_ranges("skip-layers", config.skipped, layers);
  ScoredCorpus corpus(config.corpus, flags, model);

  Progress progress(caller);
  const Stopwatch watch;
  LossTotals totals;
  CorpusCounts counts;
  with_threads(static_cast<int>(config.engine.threads), [&] {
    // Enough for every core to have some parts, so that few wait at a batch's end.
    counts = corpus.read(available_cores() * Index{4096}, [&](const Batch& batch) {
      caller.check_interrupt();
      totals += held_out_totals(model.transformer, weights, batch,
                                {skipped, config.engine.products, config.precision});
      if (progress.due())
        progress.show(fmt::format("{} tokens, loss {:.4f}", with_commas(totals.tokens), totals.mean_nll()));
    });
  });

  const double loss = totals.mean_nll();
  std::optional<double> bits_per_byte;
  if (counts.bytes > 0)
    bits_per_byte = totals.nll / std::numbers::ln2 / static_cast<double>(counts.bytes.value_or(1));
  const double rate = static_cast<double>(totals.tokens) / watch.seconds();
  const Json json{{"kind", "eval"},
                  {"format_version", 1},
                  {"model", to_json(describe(model.transformer))},
                  {"loss", loss},
                  {"perplexity", std::exp(loss)},
                  {"bits_per_byte", or_null(bits_per_byte)},
                  {"accuracy", static_cast<double>(totals.correct) / static_cast<double>(totals.tokens)},
                  {"tokens", totals.tokens},
                  {"bytes", or_null(counts.bytes)},
                  {"texts", counts.texts},
                  {"windows", counts.windows},
                  {"max_positions", corpus.window()},
                  {"skipped_layers", config.skipped},
                  {"tokens_per_second", rate}};
  const std::string text =
      fmt::format("loss {:.4f}, perplexity {:.2f}{}\n{} {} tokens in {} texts, {} tokens/s\n", loss,
                  std::exp(loss), bits_per_byte ? fmt::format(", {:.4f} bits per byte", *bits_per_byte) : "",
                  with_commas(totals.tokens), model.predicts_masked() ? "masked" : "predicted",
                  with_commas(counts.texts), with_commas(std::llround(rate)));
  return {json, text, Outcome::faulted_unless(std::isfinite(loss))};
}

}  // namespace deepnet::tools
