#pragma once

#include "tools/config/run_config.hpp"
#include "tools/data/vocabulary.hpp"

namespace deepnet::tools {

/// How far training has read. With the config it decides every later batch.
struct DataPosition {
  Index epoch = 0;
  Index batch = 0;
};

struct ValidationSet {
  std::string direction;  ///< empty unless the model is multilingual
  Batch pairs;
  std::vector<std::string> references;  ///< as they were written
};

/// The size of a large batch, for choosing shards and estimating memory.
struct BatchSize {
  Index pairs = 0;
  Index source_tokens = 0;
  Index target_tokens = 0;
};

/// Pairs to train on, and pairs to validate on.
class Dataset {
 public:
  virtual ~Dataset() = default;

  /// Appends the batch at `position`, and moves that on.
  virtual void next(DataPosition& position, Batch& batch) = 0;

  Vocabulary vocabulary;
  std::vector<ValidationSet> validation;
  bool held_out = true;  ///< false if `validation` is a sample of the training pairs
  BatchSize batch_size;
  std::string description;
  std::string fingerprint;  ///< differs if the text does
  Index blank_pairs = 0;    ///< dropped
  Index long_pairs = 0;     ///< skipped
};

/// The toy task or the corpora of a resolved config. A corpus is encoded with `vocabulary`, if one is given.
std::unique_ptr<Dataset> load_dataset(const RunConfig& config, const Vocabulary* vocabulary = nullptr);

}  // namespace deepnet::tools
