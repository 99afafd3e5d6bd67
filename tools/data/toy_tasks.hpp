#pragma once

#include <map>

#include "tools/data/dataset.hpp"
#include "tools/data/toy_language.hpp"

namespace deepnet::tools {

/// An endless supply of generated pairs. A hash of the source sets one in eight aside for validation, so no
/// validation source is ever trained on, whatever the seed.
class ToyDataset final : public Dataset {
 public:
  ToyDataset(const DataConfig& config, Key key);
  void next(DataPosition& position, Batch& batch) override;
  std::unique_ptr<Dataset> rebatched(const DataConfig& /*config*/, Key key) const override {
    auto copy = std::make_unique<ToyDataset>(*this);
    copy->key_ = key;
    return copy;
  }

 private:
  /// A row or a game that would be longer than `longest` is that long.
  void draw(Draws& draws, Index longest);
  void draw_on_side(Draws& draws, Index longest, bool for_validation);

  ToyConfig toy_;
  Index most_pairs_;
  Index most_tokens_;
  Key key_;
  std::map<std::string, Token, std::less<>> ids_;
  // The pair just drawn. It is kept, so that a batch allocates nothing.
  WordPair words_;
  std::vector<Token> source_, target_;
};

}  // namespace deepnet::tools
