#include "tools/data/dataset.hpp"

#include "tools/data/corpus.hpp"
#include "tools/data/toy_tasks.hpp"

namespace deepnet::tools {

std::unique_ptr<Dataset> load_dataset(const DataConfig& config, Key key, const Vocabulary* vocabulary) {
  if (config.text.used()) return std::make_unique<Corpus>(config, key, vocabulary);
  return std::make_unique<ToyDataset>(config, key);
}

}  // namespace deepnet::tools
