#include "models/decoding/search_plan.hpp"

#include <numeric>

#include "engine/division.hpp"
#include "engine/threads.hpp"

namespace deepnet {

Index output_limit(const SearchOptions& options, Index source_length) {
  return std::max<Index>(1, std::llround(options.max_length_ratio * static_cast<double>(source_length)) +
                                options.max_length_extra);
}

SearchPlan plan_search(const Transformer& model, const Sentences& sources, const SearchOptions& options) {
  constexpr Index kRows = 192;
  constexpr Index kFewestRows = 8;  // each step reads all the weights, which fewer would not repay
  // A greedy search's cache stays within what training took for Adam's moments, so it does not set a run's
  // peak.
  const Index like_the_moments = std::max(2 * model.layout()->parameter_count(), Index{1} << 21);
  const Index most_numbers = std::min(like_the_moments * std::min(options.beam, kRows), Index{1} << 25);
  const Index numbers_a_token = cached_numbers(model);
  // By the cores and not the threads, because on OpenBLAS a row's bits depend on the rows around it.
  // A few rows of a large model wait for its weights, so the cores share each product and read those once.
  const bool shares_products =
      model.layout()->parameter_count() > Index{1} << 24 && sources.size() * options.beam <= 64;
  const Index cores = shares_products ? 1 : available_cores();
  std::vector<Index> order(sources.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return sources[a].size() > sources[b].size(); });
  std::vector<Range> batches;
  for (Index first = 0; first < sources.size(); first = batches.back().last) {
    const Index longest = length(sources[order[first]]);
    const Index tokens = longest + options.beam * output_limit(options, longest);
    const auto fitting = [&](Index numbers) { return numbers / numbers_a_token / tokens; };
    const Index fewest = std::min(kFewestRows / options.beam, fitting(like_the_moments));
    const Index most =
        std::max<Index>(1, std::min(kRows / options.beam, std::max(fitting(most_numbers), fewest)));
    // The sentences left are cut evenly, so that every core gets the same number of batches.
    const Index left = sources.size() - first;
    const Index total = round_up(length(batches) + divided_up(left, most), cores);
    Index last = first + divided_up(left, total - length(batches));
    // A sentence's loops, and so its output, must not depend on its neighbours.
    while (model.loops_for(length(sources[order[last - 1]])) != model.loops_for(longest)) --last;
    batches.push_back({first, last});
  }
  return {order, batches};
}

}  // namespace deepnet
