#include "models/batch.hpp"

namespace deepnet {

Range share_of(const Batch& batch, Range pairs, Index part, Index parts) {
  const auto before = [&](Index pair) { return batch.source.start(pair) + batch.target.start(pair); };
  const Index tokens = before(pairs.last) - before(pairs.first);
  Range share{pairs.first, pairs.first};
  for (Index i = 0; i <= part; ++i) {
    const Index goal = before(pairs.first) + tokens * (i + 1) / parts;
    const Index limit = pairs.last - (parts - 1 - i);  // leaves a pair for each later part
    share.first = share.last;
    share.last = std::min(share.first + 1, pairs.last);
    // Takes a pair if its middle is within the goal.
    while (share.last < limit && before(share.last) + before(share.last + 1) <= 2 * goal) ++share.last;
  }
  return share;
}

}  // namespace deepnet
