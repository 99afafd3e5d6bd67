#pragma once

#include "engine/random.hpp"
#include "models/batch.hpp"

namespace deepnet::tools {

/// The pairs that a corpus is trained on. It does not change once read, so runs may share it.
class TrainingText {
 public:
  struct Pair {
    std::int32_t line;  ///< past the last line, a window of a long one
    std::uint16_t direction;
    std::uint16_t tokens;  ///< of its longer side
  };

  virtual ~TrainingText() = default;
  /// Of each direction.
  virtual std::vector<std::span<const Pair>> usable() const = 0;
  /// Replaces `source` and `target` with the pair's tokens. The `key` is for any masks.
  virtual void spell(const Pair& pair, Key key, std::vector<Token>& source,
                     std::vector<Token>& target) const = 0;
  /// As in Batch.
  virtual bool is_verbatim() const = 0;
};

}  // namespace deepnet::tools
