#include "tools/data/dataset.hpp"

#include "tools/data/corpus.hpp"
#include "tools/data/toy_tasks.hpp"

namespace deepnet::tools {

std::unique_ptr<Dataset> load_dataset(const RunConfig& config, const Vocabulary* vocabulary) {
  if (config.text.used()) return std::make_unique<Corpus>(config, vocabulary);
  return std::make_unique<ToyDataset>(config);
}

}  // namespace deepnet::tools
