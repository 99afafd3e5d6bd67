#include "tools/evaluate/evaluation.hpp"

#include <numeric>

#include "tools/evaluate/translator.hpp"

namespace deepnet::tools {

template <Real T>
double mean_loss(const Transformer& model, const Weights<T>& weights, const Batch& pairs, Products products,
                 Range skipped_layers) {
  constexpr Index kPartTokens = 256;
  const Index parts = std::clamp<Index>(length(pairs.target.tokens()) / kPartTokens, 1, pairs.size());
  std::vector<LossTotals> totals(parts);
  std::atomic<Index> next{0};
  parallel_for(std::min<Index>(parts, thread_count()), [&](Index /*worker*/) {
    Tape<T> tape;
    tape.use(products);
    for (Index part = next++; part < parts; part = next++) {
      const Scope<T> scope(tape, Recording::off);
      const Range range{pairs.size() * part / parts, pairs.size() * (part + 1) / parts};
      model.loss<T>({.tape = tape, .weights = weights, .skipped_layers = skipped_layers}, pairs,
                    {0, range, &totals[part]});
    }
  });
  LossTotals sum;
  for (const LossTotals& part : totals) sum += part;
  return sum.nll / static_cast<double>(sum.tokens);
}
template double mean_loss(const Transformer&, const Weights<float>&, const Batch&, Products, Range);
template double mean_loss(const Transformer&, const Weights<double>&, const Batch&, Products, Range);

double Evaluation::metric(const DirectionResult& result, Metric name) {
  if (name == Metric::loss) return result.loss;
  if (!result.scores) return std::nan("");
  if (name == Metric::exact_match) return result.scores->exact_match;
  return name == Metric::bleu ? result.scores->bleu : result.scores->chrf;
}

double Evaluation::metric(Metric name) const {
  double sum = 0;
  for (const DirectionResult& result : directions) sum += metric(result, name);
  return sum / static_cast<double>(directions.size());
}

Evaluation evaluate(const RunConfig& config, const Dataset& data, const Transformer& model,
                    const Weights<float>& weights, bool decode) {
  Evaluation evaluation;
  for (const ValidationSet& set : data.validation) {
    DirectionResult& result = evaluation.directions.emplace_back();
    result.loss = mean_loss(model, weights, set.pairs, config.engine.products);
    if (!decode || !std::isfinite(result.loss) || config.data.text.is_language_model()) continue;
    const Translator translator({config, data.vocabulary, model, weights}, target_language(set.direction));
    for (std::span<const std::string> rest = set.sources; !rest.empty();) {
      const auto chunk = rest.first(std::min(length(rest), Translator::kChunkLines));
      for (const Translator::Result& line : translator.translate(chunk, translator.default_options()))
        result.outputs.push_back(line.outputs.front().text);
      rest = rest.subspan(chunk.size());
    }
    result.scores = score(result.outputs, {set.references}, config.valid_tokenize);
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

double unigram_entropy(const Batch& pairs) {
  std::map<Token, double> counts;
  for (const Token token : pairs.target.tokens()) ++counts[token];
  const auto total = static_cast<double>(pairs.target.tokens().size());
  double entropy = 0;
  for (const auto& [token, count] : counts) entropy -= count / total * std::log(count / total);
  return entropy;
}

}  // namespace deepnet::tools
