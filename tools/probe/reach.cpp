#include "tools/probe/reach.hpp"

#include "engine/division.hpp"
#include "models/measure/answers.hpp"
#include "tools/config/model_description.hpp"
#include "tools/data/cups.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kPictureCells = 200;  // along each side, at most

Batch fresh_games(const ReachRequest& request) {
  Draws draws(Key(request.seed).fold("games"));
  Batch games;
  while (games.size() < request.games) {
    std::vector<Token> source;
    std::vector<Token> target;
    draw_game(draws, request.swaps, 0, source, target);
    source.push_back(kEos);
    target.push_back(kEos);
    games.add(source, target);
  }
  return games;
}

}  // namespace

Settings ReachRequest::settings() {
  return {{"swaps", &swaps, "The swaps in each game"},
          {"games", &games, "Games to play"},
          {"loops", &loops, "Run the layers this many times, in place of the run's loops"},
          {"seed", &seed, "The random seed for the games"}};
}

Json measure_reach(const StoredModel& stored, const ReachRequest& request) {
  require_within("swaps", request.swaps, 1, 100'000);
  require_within("games", request.games, 1, std::min<Index>(100'000, 10'000'000 / request.swaps));
  require_within("seed", request.seed, 0, std::numeric_limits<Index>::max());
  require<UsageError>(stored.vocabulary.stored() == cups_vocabulary().stored(),
                      "reach needs a run on --task cups, and this one is on {}", stored.config.data.name());
  const Batch games = fresh_games(request);
  const Transformer model = stored.model.with_loops(request.loops.value_or(stored.model.loops_for(games)));
  const std::vector<LayerAnswers> layers = answers_by_layer(model, stored.weights, games, kPictureCells);

  const AnswerCounts& last = layers.back().counts;
  const Index end = request.swaps + 1;
  const Index a_column = divided_up(request.swaps, kPictureCells);
  Json json{{"kind", "reach"},
            {"format_version", 1},
            {"model", to_json(describe(model, games))},
            {"swaps", request.swaps},
            {"games", request.games},
            {"reach", last.reach()},
            {"last_tenth", last.accuracy({end - divided_up(request.swaps, Index{10}), end})},
            {"swaps_a_column", a_column}};
  const Vocabulary& vocabulary = stored.vocabulary;
  if (a_column == 1)
    json["first_game"] = {{"source", vocabulary.decode(games.source[0])},
                          {"target", vocabulary.decode(games.target[0])}};
  for (const LayerAnswers& layer : layers) {
    Json right;
    for (Index first = 1; first < end; first += a_column)
      right.push_back(std::round(1000 * layer.counts.accuracy({first, std::min(first + a_column, end)})) /
                      1000);
    json["layers"].push_back({{"depth", layer.layer + 1},
                              {"reach", layer.counts.reach()},
                              {"stream_rms", layer.stream_rms},
                              {"right", right}});
    if (a_column == 1) json["layers"].back()["first_answers"] = vocabulary.decode(layer.to_first);
  }
  return json;
}

}  // namespace deepnet::tools
