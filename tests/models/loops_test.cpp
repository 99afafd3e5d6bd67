#include <set>

#include "models/measure/answers.hpp"
#include "models/measure/probe.hpp"
#include "models/search.hpp"
#include "models/transformer/rearrange.hpp"
#include "tests/models/small_models.hpp"

namespace deepnet::test {
namespace {

ModelConfig looped_tagger(const std::string& scheme, Index layers, Index loops) {
  ModelConfig config = small_config(scheme, {layers, 0});
  config.window = 2;
  config.loops = loops;
  return config;
}

std::vector<float> logits_of(const Transformer& model, const Weights<float>& weights, const Batch& batch) {
  Tape<float> tape;
  const Scope<float> inference(tape, Recording::off);
  return copy_of(model.logits<float>({tape, weights}, batch).value());
}

std::vector<double> column_of(const std::vector<LayerStats>& rows, const LayerColumn& column) {
  std::vector<double> values(rows.size());
  std::ranges::transform(rows, values.begin(),
                         [&](const LayerStats& row) { return column.of(row).value_or(NAN); });
  return values;
}

}  // namespace

TEST_CASE("a token is seen just as far on as the window and the loops carry it") {
  for (const auto& [window, loops] : {std::pair<Index, Index>(1, 3), {2, 1}, {2, 5}, {4, 2}, {10, 1}}) {
    CAPTURE(window, loops);
    ModelConfig config = looped_tagger("prenorm", 1, loops);
    config.window = window;
    const Transformer model(config);
    const Weights<float> weights = busy_weights<float>(model);
    std::vector<Token> tokens(20, kFirstWord);
    const std::vector<float> before = logits_of(model, weights, {{tokens}, {tokens}});
    tokens[3] = kFirstWord + 1;
    const std::vector<float> after = logits_of(model, weights, {{tokens}, {tokens}});
    for (Index position = 0; position < length(tokens); ++position) {
      const bool changed = before[position * config.vocab_size] != after[position * config.vocab_size];
      CHECK(changed == (position >= 3 && position <= 3 + (window - 1) * loops));
    }
  }
}

TEST_CASE("each loop's rows are those of the same model with layers of their own, over any shards") {
  ModelConfig config = small_config("deepnorm", {2, 2});
  config.loops = 3;
  const Transformer looped(config);
  const Weights<float> weights = busy_weights<float>(looped);
  const Rearranged untied = untie(looped, weights, 3);
  CHECK(untied.model.config().decoder_layers == 6);
  const Batch batch = ragged_batch(config);
  const ProbeResult expected = probe(untied.model, untied.weights, batch, {.skip_blocks = 3, .lens = true});
  const ProbeResult actual = probe(looped, weights, batch, {.skip_blocks = 3, .recompute = 4, .lens = true});
  for (const LayerColumn& column : kLayerColumns) {
    CAPTURE(column.name);
    CHECK(distance(column_of(actual.statistics.layers, column),
                   column_of(expected.statistics.layers, column)) < 1e-5);
    CHECK(distance(column_of(actual.statistics.sublayers, column),
                   column_of(expected.statistics.sublayers, column)) < 1e-5);
  }
  CHECK(actual.statistics.layers.back().place.layer == 5);
  for (Index i = 0; i < 6; ++i) CHECK(actual.skipped.at(i).loss == expected.skipped.at(i).loss);

  Learner learner(looped, busy_weights<float>(looped), {.shards = 3});
  LayerRecorder<float> recorder(looped);
  with_threads(3, [&] { learner.step(batch, 1, &recorder); });
  CHECK(distance(column_of(recorder.statistics().layers, kLayerColumns[0]),
                 column_of(expected.statistics.layers, kLayerColumns[0])) < 1e-5);
}

TEST_CASE("other loops keep the scheme's constants, and untying refuses to change them") {
  const Transformer model(looped_tagger("deepnorm", 1, 8));
  CHECK(model.plan(Stack::encoder).alpha == 2);
  CHECK(model.with_loops(100).plan(Stack::encoder).alpha == 2);
  CHECK_REFUSED("the depth that the model was built for, 8 loops",
                untie(model, busy_weights<float>(model), 9));
  const Transformer mixing(looped_tagger("attn-res", 1, 2));
  CHECK_REFUSED("a layer depends on its place", untie(mixing, busy_weights<float>(mixing), 2));
  CHECK_REFUSED("loops", model.with_loops(0));
}

TEST_CASE("loops that follow the length are each sentence's own in a search, and are drawn in an update") {
  ModelConfig config = looped_tagger("postnorm", 2, 7);
  config.spare_loops = 3;
  const Transformer model(config);
  CHECK(model.loops_for(11) == 5 + 3);  // the first token, nine more, and eos
  std::set<Index> drawn;
  for (Index update = 0; update < 50; ++update) drawn.insert(model.loops_for(11, Key(update)));
  CHECK(drawn == std::set<Index>{5, 6, 7});

  const Weights<float> weights = busy_weights<float>(model);
  const Sentences sources = ragged_batch(config).source;
  const auto together = search(model, weights, sources);
  for (Index i = 0; i < sources.size(); ++i) {
    const auto alone =
        search(model.with_loops(model.loops_for(length(sources[i]))), weights, {copy_of(sources[i])});
    CHECK(near(together[i][0].score, alone[0][0].score, 1e-6));
  }
  config.window = 0;
  CHECK_REFUSED("a window of 2 or more", Transformer{config});
}

TEST_CASE("a model with no decoder gives each word one tag, however it searches") {
  const Transformer model(looped_tagger("prenorm", 1, 1));
  const Sentences sources = ragged_batch(model.config()).source;
  const Weights<float> zeros(model.layout());  // under which eos is as likely as any word
  for (const SearchOptions& options : {SearchOptions{}, {.beam = 3}, {.temperature = 1}}) {
    const auto found = search(model, zeros, sources, options);
    for (Index i = 0; i < sources.size(); ++i) {
      for (const Hypothesis& output : found[i]) CHECK(output.tokens.size() + 1 == sources[i].size());
    }
  }
}

TEST_CASE("the answers after a layer are those of a search with so many loops") {
  const Transformer model(looped_tagger("attn-res", 1, 5));
  const Weights<float> weights = busy_weights<float>(model);
  const Sentences sources = ragged_batch(model.config()).source;
  Batch batch;
  const auto found = search(model.with_loops(3), weights, sources);
  for (Index i = 0; i < sources.size(); ++i) {
    std::vector<Token> target = found[i][0].tokens;
    if (target.size() > 7) target[7] = kPad;
    target.push_back(kEos);
    batch.add(sources[i], target);
  }
  const std::vector<LayerAnswers> layers = answers_by_layer(model, weights, batch, 3);
  REQUIRE(layers.size() == 3);
  CHECK(layers[1].layer == 2);
  CHECK(layers[1].counts.reach() == 6);
  CHECK(layers[1].counts.accuracy({8, 19}) == 1);
  CHECK(layers[0].counts.right != layers[1].counts.right);
  CHECK(near(layers[2].stream_rms, probe(model, weights, batch).statistics.layers.back().output_rms, 1e-5));
}

}  // namespace deepnet::test
