#pragma once

#include "engine/random.hpp"
#include "models/training/memory_plan.hpp"
#include "tools/config/data_config.hpp"
#include "tools/data/vocabulary.hpp"

namespace deepnet::tools {

/// How far training has read. With the config it decides every later batch.
struct DataPosition {
  Index epoch = 0;
  Index batch = 0;
};

struct ValidationSet {
  std::string direction;  ///< empty unless the model is multilingual
  /// For the scores: every line as it was written, which is what `translate` and `score` would be given.
  std::vector<std::string> sources, references;
  /// For the loss, which leaves out the blank and the long pairs.
  Batch pairs;
  std::vector<Index> not_in_loss;  ///< those lines
  Index blank_pairs = 0;
  Index long_pairs = 0;
};

/// Pairs to train on, and pairs to validate on.
class Dataset {
 public:
  virtual ~Dataset() = default;

  /// Appends the batch at `position`, and moves that on.
  virtual void next(DataPosition& position, Batch& batch) = 0;
  /// The same data in the batches of `config` and the order of `key`, without reading it again.
  virtual std::unique_ptr<Dataset> rebatched(const DataConfig& config, Key key) const = 0;
  /// The first validation pairs, from each direction in turn.
  Batch first_validation_pairs(Index most_pairs, Index most_tokens) const;
  /// The first direction's first validation pairs, with each sentence cut after so many tokens.
  Batch excerpt(Index most_pairs, Index tokens) const;

  Vocabulary vocabulary;
  std::vector<ValidationSet> validation;
  bool held_out = true;  ///< false if `validation` is a sample of the training pairs
  BatchSize batch_size;  ///< of a large batch
  std::string description;
  std::string fingerprint;   ///< differs if the text does
  Index blank_pairs = 0;     ///< dropped
  Index long_pairs = 0;      ///< skipped
  double unknown_share = 0;  ///< of the training tokens, those that the vocabulary lacks
  std::string first_pair;    ///< of a corpus, to show how it was read
  CorpusSize size;
  /// As in the config, once the corpus has had its say.
  Index max_positions = 0;
  std::optional<Index> usual_source;
};

/// The target's language in "en-de"; empty for a model with one unnamed direction.
inline std::string target_language(const std::string& direction) {
  return direction.substr(direction.find('-') + 1);
}

/// The toy task or the corpora of a resolved config, in the order that `key` names. A corpus is encoded with
/// `vocabulary`, if one is given.
std::unique_ptr<Dataset> load_dataset(const DataConfig& config, Key key,
                                      const Vocabulary* vocabulary = nullptr);

}  // namespace deepnet::tools
