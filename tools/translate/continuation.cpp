#include "tools/translate/continuation.hpp"

#include "models/decoding/search_plan.hpp"

namespace deepnet::tools {

std::vector<std::vector<Joined>> continue_prompts(Searcher<float>& search, const Sentences& prompts,
                                                  std::span<const Key> keys, const SearchOptions& options,
                                                  Index window) {
  struct Draft {
    Index prompt = 0;
    Joined text;
  };
  std::vector<Draft> going(prompts.size());
  for (Index i = 0; i < prompts.size(); ++i) going[i] = {i, {{prompts[i].begin(), prompts[i].end()}}};
  const auto tokens_left = [&](const Draft& draft) {
    const Index given = length(prompts[draft.prompt]);
    return given + output_limit(options, given) - length(draft.text.tokens);
  };

  std::vector<std::vector<Joined>> results(prompts.size());
  for (Index round = 0; !going.empty(); ++round) {
    Sentences contexts;
    std::vector<Searcher<float>::Request> requests;
    for (const Draft& draft : going) {
      const std::span<const Token> tokens = draft.text.tokens;
      const Index context = length(tokens) < window ? length(tokens) : window * 3 / 4;
      contexts.add(tokens.last(context));
      requests.push_back({keys[draft.prompt].fold(round), std::min(window - context, tokens_left(draft))});
    }
    const std::vector<std::vector<Hypothesis>> found = search(contexts, options, requests);
    std::vector<Draft> unfinished;
    for (std::size_t i = 0; i < going.size(); ++i) {
      for (const Hypothesis& more : std::span(found[i]).first(round == 0 ? found[i].size() : 1)) {
        Draft draft = going[i];
        draft.text.add(more, options);
        if (draft.text.end || tokens_left(draft) == 0) {
          results[draft.prompt].push_back(std::move(draft.text));
        } else {
          unfinished.push_back(std::move(draft));
        }
      }
    }
    going = std::move(unfinished);
  }
  return results;
}

}  // namespace deepnet::tools
