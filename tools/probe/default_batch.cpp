#include "tools/probe/default_batch.hpp"

#include "models/measure/quantities.hpp"
#include "tools/store/migrate.hpp"

namespace deepnet::tools {

Batch first_pairs(const Batch& pairs, Index count) {
  Batch batch;
  for (Index i = 0; i < std::min(count, pairs.size()); ++i) batch.add_pair_of(pairs, i);
  return batch;
}

Batch random_tokens(const ModelConfig& model, Index sentences, bool verbatim, Key key) {
  const Index count =
      std::min<Index>(12, model.learned_positions / (verbatim || model.encoder_layers > 0 ? 1 : 2));
  if (!verbatim) return reversal_batch(model.vocab_size, sentences, count, key);
  Draws draws(key);
  Batch batch{.source = {}, .target = {}, .verbatim = model.decoder_layers > 0};
  std::vector<Token> tokens(count);
  while (batch.size() < sentences) {
    for (Token& token : tokens) token = static_cast<Token>(draws.below(model.vocab_size));
    batch.add(std::span(tokens).first(batch.verbatim ? 0 : count), tokens);
  }
  return batch;
}

Batch pairs_from_data(const Snapshot& snapshot, Index count) {
  const RunConfig& run = snapshot.config;
  try {
    const std::unique_ptr<Dataset> data = load_as_recorded(run, &snapshot.vocabulary);
    require(snapshot.data_fingerprint().value_or(data->fingerprint) == data->fingerprint,
            "its corpus has changed");
    return data->first_validation_pairs(count, std::numeric_limits<Index>::max());
  } catch (const Error& error) {
    fail("cannot get the run's own pairs, so give some with --batch: {}", error.what());
  }
}

}  // namespace deepnet::tools
