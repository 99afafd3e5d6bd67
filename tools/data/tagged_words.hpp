#pragma once

// Aligned text, for a model with no decoder: each word of a source has one tag in its target.

#include "tools/data/parallel_text.hpp"
#include "tools/data/vocabulary.hpp"

namespace deepnet::tools {

/// `visit`, for the pairs of `files`. It throws an Error at the first whose sides differ in their words.
PairVisitor checking_alignment(const PairFiles& files, PairVisitor visit);

/// Every tag, and then the commonest words, up to `size` ids. `pairs` holds the numbers of `words`.
Vocabulary tagging_vocabulary(const WordList& words, const Batch& pairs, Index size);

}  // namespace deepnet::tools
