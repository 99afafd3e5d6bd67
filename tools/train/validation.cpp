#include "tools/train/validation.hpp"

#include <numeric>

#include "models/measure/answers.hpp"
#include "models/training/held_out_loss.hpp"
#include "tools/io/text.hpp"
#include "tools/score/scores.hpp"
#include "tools/translate/translator.hpp"

namespace deepnet::tools {
namespace {

std::vector<std::string> translate_sources(const StoredModel& stored, const ValidationSet& set,
                                           const StageCallback& on_stage) {
  Translator translator(stored, target_language(set.direction));
  SearchOptions options = translator.default_options();
  options.on_progress = [&](double done) { on_stage("translating the validation set", done); };
  options.on_progress(0);
  std::vector<std::string> outputs;
  for (const Translator::Result& line : translator.translate(set.sources, options))
    outputs.push_back(line.outputs.front().text);
  return outputs;
}

AnswerCounts count_right_tags(const std::vector<std::string>& outputs,
                              const std::vector<std::string>& references) {
  AnswerCounts counts;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string reference = composed(references[i]);
    const std::vector<std::string_view> wanted = split_words(reference);
    const std::vector<std::string_view> given = split_words(outputs[i]);
    for (Index word = 0; word < std::min(length(wanted), length(given)); ++word)
      counts.add(word, given[word] == wanted[word]);
  }
  return counts;
}

}  // namespace

MetricValues Evaluation::mean() const {
  const auto mean_of = [&](Metric metric) {
    double sum = 0;
    for (const Direction& direction : directions) sum += direction.values[metric];
    return sum / static_cast<double>(directions.size());
  };
  return {.loss = mean_of(Metric::loss),
          .bleu = mean_of(Metric::bleu),
          .chrf = mean_of(Metric::chrf),
          .exact_match = mean_of(Metric::exact_match),
          .accuracy = directions.front().values.accuracy,  // a tagger has one direction
          .reach = directions.front().values.reach};
}

Evaluation evaluate(const StoredModel& stored, const std::vector<ValidationSet>& sets, Measure measure,
                    const StageCallback& on_stage) {
  const RunConfig& config = stored.config;
  Evaluation evaluation;
  for (const ValidationSet& set : sets) {
    Evaluation::Direction& result = evaluation.directions.emplace_back(Evaluation::Direction{set.direction});
    on_stage("validating", 0);
    const double loss =
        held_out_loss(stored.model, stored.weights, set.pairs, {.products = config.engine.products});
    result.values.loss = loss;
    if (measure == Measure::loss || !std::isfinite(loss) || config.data.text.is_language_model()) continue;
    result.outputs = translate_sources(stored, set, on_stage);
    const Scores scores = score(result.outputs, {set.references}, config.valid_tokenize);
    result.values = {
        .loss = loss, .bleu = scores.bleu, .chrf = scores.chrf, .exact_match = scores.exact_match};
    if (config.model.decoder_layers > 0) continue;
    const AnswerCounts tags = count_right_tags(result.outputs, set.references);
    result.values.accuracy = tags.accuracy({0, length(tags.asked)});
    if (config.data.toy.task == Task::cups) result.values.reach = tags.reach();
  }
  return evaluation;
}

Batch with_shuffled_sources(const Batch& pairs, bool same_length) {
  std::vector<Index> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto size = [&](Index pair) { return pairs.source[pair].size(); };
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return size(a) < size(b); });
  Batch shuffled;
  for (Index i = 0; i < pairs.size(); ++i) {
    const Index other = order[(i + 1) % pairs.size()];
    shuffled.add(pairs.source[same_length && size(other) != size(order[i]) ? order[i] : other],
                 pairs.target[order[i]]);
  }
  return shuffled;
}

}  // namespace deepnet::tools
