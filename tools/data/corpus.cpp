#include "tools/data/corpus.hpp"

#include <numeric>

#include "tools/data/encoded_text.hpp"
#include "tools/data/foreign_text.hpp"
#include "tools/data/toy_tasks.hpp"

namespace deepnet::tools {

std::vector<Index> sample_sizes(const std::vector<Index>& sizes, double temperature) {
  const auto total = static_cast<double>(std::accumulate(sizes.begin(), sizes.end(), Index{0}));
  const auto weight = [&](Index size) {
    return std::pow(static_cast<double>(size) / total, 1 / temperature);
  };
  double weights = 0;
  for (const Index size : sizes) weights += weight(size);
  std::vector<Index> drawn(sizes.size());
  std::transform(sizes.begin(), sizes.end(), drawn.begin(), [&](Index size) {
    return std::max<Index>(1, std::llround(total * weight(size) / weights));
  });
  return drawn;
}

Corpus::Corpus(const DataConfig& config, Key key, const Vocabulary* given)
    : temperature_(config.text.sampling_temperature),
      has_sources_(!config.text.is_language_model() || config.text.masked) {
  if (given != nullptr && given->origin() != nullptr) {
    text_ = std::make_shared<ForeignText>(config, *given, *this);
  } else {
    text_ = std::make_shared<EncodedText>(config, given, *this);
  }
  start(config, key);
}

std::unique_ptr<Dataset> Corpus::rebatched(const DataConfig& config, Key key) const {
  auto copy = std::make_unique<Corpus>(*this);
  copy->start(config, key);
  return copy;
}

void Corpus::start(const DataConfig& config, Key key) {
  most_pairs_ = config.batch_size;
  most_tokens_ = config.max_tokens;
  key_ = key;
  batch_size = {};
  plan(0);
  for (const Range& batch : batches_) {
    Index tokens = 0;
    for (Index i = batch.first; i < batch.last; ++i) tokens += order_[i].tokens;
    if (tokens > batch_size.target_tokens) batch_size = {batch_size.pairs, has_sources_ ? tokens : 0, tokens};
    batch_size.pairs = std::max(batch_size.pairs, batch.size());
  }
}

void Corpus::plan(Index epoch) {
  planned_epoch_ = epoch;
  Draws draws(key_.fold(epoch));
  const std::vector<std::span<const Pair>> directions = text_->usable();
  std::vector<Index> sizes;
  sizes.reserve(directions.size());
  for (const std::span<const Pair> pairs : directions) sizes.push_back(length(pairs));
  const std::vector<Index> drawn = sample_sizes(sizes, temperature_);

  order_.clear();
  for (std::size_t i = 0; i < directions.size(); ++i) {
    std::vector<Pair> pairs(directions[i].begin(), directions[i].end());
    draws.shuffle(pairs);
    for (Index k = 0; k < drawn[i]; ++k) order_.push_back(pairs[k % sizes[i]]);
  }
  draws.shuffle(order_);
  if (most_tokens_ > 0) {
    std::stable_sort(order_.begin(), order_.end(),
                     [](const Pair& a, const Pair& b) { return a.tokens < b.tokens; });
  }

  batches_.assign(1, {0, 0});
  Index tokens = 0;
  for (const Pair& pair : order_) {
    const Range last = batches_.back();
    const bool full = (most_pairs_ > 0 && last.size() == most_pairs_) ||
                      (most_tokens_ > 0 && tokens + pair.tokens > most_tokens_);
    if (full && last.size() > 0) {
      batches_.push_back({last.last, last.last});
      tokens = 0;
    }
    ++batches_.back().last;
    tokens += pair.tokens;
  }
  draws.shuffle(batches_);
}

void Corpus::next(DataPosition& position, Batch& batch) {
  if (planned_epoch_ != position.epoch) plan(position.epoch);
  require(position.batch < length(batches_), "the data has no batch {} in epoch {}", position.batch,
          position.epoch);
  const Range members = batches_[position.batch];
  batch.verbatim = text_->is_verbatim();
  for (Index i = members.first; i < members.last; ++i) {
    text_->spell(order_[i], key_.fold(position.epoch).fold(i), source_, target_);
    batch.add(source_, target_);
  }
  if (++position.batch == length(batches_)) position = {position.epoch + 1, 0};
}

std::unique_ptr<Dataset> load_dataset(const DataConfig& config, Key key, const Vocabulary* vocabulary) {
  if (config.text.used()) return std::make_unique<Corpus>(config, key, vocabulary);
  return std::make_unique<ToyDataset>(config, key);
}

}  // namespace deepnet::tools
