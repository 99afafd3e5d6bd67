#include "models/search.hpp"

#include "engine/threads.hpp"
#include "models/decoding/search_plan.hpp"
#include "ops/elementary.hpp"
#include "ops/optimizer.hpp"
#include "tests/models/small_models.hpp"

namespace deepnet::test {
namespace {

/// log p(target | source), from the full model with no cache.
double log_probability(const Transformer& model, const Weights<double>& weights,
                       std::span<const Token> source, std::vector<Token> target) {
  const Index scored = length(target);
  if (model.config().decoder_layers == 0) target.resize(source.size(), kEos);
  Batch batch;
  batch.add(source, target);
  Tape<double> tape;
  const View<double> rows = log_softmax(model.logits<double>({tape, weights}, batch)).value();
  double total = 0;
  for (Index i = 0; i < scored; ++i) total += rows.row(rows.rows() - length(target) + i)[target[i]];
  return total;
}

constexpr Index kLongest = 4;

/// Every sequence of `first` up to the vocabulary's last id, of up to kLongest tokens.
std::vector<std::vector<Token>> all_sequences(Token first, Index vocab_size) {
  std::vector<std::vector<Token>> all{{}};
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (Token token = first; token < vocab_size && length(all[i]) < kLongest; ++token) {
      all.push_back(all[i]);
      all.back().push_back(token);
    }
  }
  return all;
}

/// Weights that have learned to copy. Unlike random ones they are sure of one output, and all its rivals end
/// early.
Weights<double> trained_to_copy(const Transformer& model, const Sentences& sources, Key key) {
  Weights<double> weights = model.initial_weights<double>(key);
  Gradients<double> gradients(model.layout());
  Optimizer<double> optimizer(model.layout(), {});
  const Batch batch{sources, sources};
  for (Index step = 1; step <= 150; ++step) {
    gradients.sum_over(1, [&](Index, Tape<double>& tape, GradientSink<double>& sink) {
      tape.backward(model.loss<double>({tape, weights, &sink}, batch));
    });
    REQUIRE(optimizer.update(weights, gradients, step, 5e-3));
  }
  return weights;
}

}  // namespace

TEST_CASE("on trained models a narrow beam finds what exhaustive search finds") {
  const Transformer model(
      {.encoder_layers = 1, .decoder_layers = 1, .dim = 16, .ffn_dim = 32, .vocab_size = 6});
  Sentences sources;
  for (std::vector<Token> source : all_sequences(kFirstWord, 6)) {
    source.push_back(kEos);
    if (length(source) <= kLongest) sources.add(source);
  }
  for (const int seed : {1, 2, 3}) {
    const Weights<double> weights = trained_to_copy(model, sources, Key(seed));
    for (Index i = 0; i < sources.size(); ++i) {
      std::vector<std::pair<double, double>> outputs;  // log p, and the length
      for (std::vector<Token> output : all_sequences(kUnk, 6)) {
        if (length(output) < kLongest) output.push_back(kEos);
        outputs.emplace_back(log_probability(model, weights, sources[i], output), output.size());
      }
      for (const double penalty : {-1, 0, 1, 2}) {
        std::vector<double> best;
        best.reserve(outputs.size());
        for (const auto& [log_p, size] : outputs) best.push_back(log_p / std::pow(size, penalty));
        std::sort(best.rbegin(), best.rend());
        // A beam of 81 drops nothing, so there the rule for stopping must give all the best, in order.
        for (const auto& [beam, wanted] : {std::pair(2, 1), {3, 1}, {81, 5}}) {
          CAPTURE(seed, i, penalty, beam);
          const SearchOptions options{.beam = beam,
                                      .length_penalty = penalty,
                                      .max_length_ratio = 0,
                                      .max_length_extra = kLongest,
                                      .outputs = beam == 2 ? 0 : wanted};
          const std::vector<Hypothesis> found = search(model, weights, {copy_of(sources[i])}, options)[0];
          for (int k = 0; k < wanted; ++k) CHECK(near(found.at(k).score / best[k], 1, 1e-6));
        }
      }
    }
  }
}

TEST_CASE("a banned word is never written") {
  const Transformer model(small_config("deepnorm"));
  const Weights<double> weights = busy_weights<double>(model);
  const Sentences sources = ragged_batch(model.config()).source;
  for (SearchOptions options : {SearchOptions{}, {.beam = 3}, {.temperature = 2}}) {
    options.banned = {3, 4, 5, 6, 7};
    for (const auto& outputs : search(model, weights, sources, options))
      CHECK(std::ranges::count(outputs[0].tokens, 8) == length(outputs[0].tokens));
  }
}

TEST_CASE("cached decoding scores as the full model does, alone or in a batch") {
  for (const Scheme& scheme : schemes()) {
    for (const ModelConfig& config : small_configs(scheme.name)) {
      CAPTURE(scheme.name, config.encoder_layers, config.decoder_layers, name_of(config.positions));
      const Transformer model(config);
      const Weights<double> weights = busy_weights<double>(model);
      const Sentences sources = ragged_batch(model.config()).source;
      const SearchOptions options{
          .beam = 3, .length_penalty = 0.5, .max_length_ratio = 0, .max_length_extra = 5};
      const auto results = search(model, weights, sources, options);
      for (Index i = 0; i < sources.size(); ++i) {
        CHECK(search(model, weights, {copy_of(sources[i])}, options)[0][0].tokens == results[i][0].tokens);
        for (Hypothesis output : results[i]) {
          if (length(output.tokens) < (config.decoder_layers == 0 ? length(sources[i]) : 5))
            output.tokens.push_back(kEos);
          CHECK(near(
              output.score,
              log_probability(model, weights, sources[i], output.tokens) / std::sqrt(output.tokens.size()),
              1e-9));
        }
      }
    }
  }
}

TEST_CASE("in i16, a sentence's score has the same bits alone as in a large batch") {
  const Transformer model(
      {.encoder_layers = 1, .decoder_layers = 1, .dim = 64, .ffn_dim = 128, .vocab_size = 9});
  const Weights<float> weights = busy_weights<float>(model);
  const std::vector<Token> source{5, 6, 7, 8, 5, 6, 7, kEos};
  Sentences many;
  while (many.size() < 16 * Index{available_cores()}) many.add(source);
  SearchOptions options{.max_length_ratio = 0, .max_length_extra = 3};
  const double exact = search(model, weights, {source}, options)[0][0].score;
  options.precision = ProductPrecision::i16;
  const double alone = search(model, weights, {source}, options)[0][0].score;
  CHECK(near(alone, exact, 0.01));
  CHECK(search(model, weights, many, options)[0][0].score == alone);
}

TEST_CASE("an output ends where the learned positions do") {
  for (const Index encoder_layers : {0, 1}) {
    const Transformer model(with_gpt_block(small_config("prenorm", {encoder_layers, 1})));
    const auto outputs = search(model, busy_weights<double>(model), {{5, 6, kEos}},
                                {.max_length_extra = 100, .banned = {kEos}});
    CHECK(length(outputs[0][0].tokens) == (encoder_layers > 0 ? 24 : 21));
  }
}

TEST_CASE("a beam wider than all outputs finds each of them, best first") {
  const Transformer model(small_config("deepnorm"));
  const Weights<double> weights = busy_weights<double>(model);
  const std::vector<Token> source{5, 6, kEos};
  std::vector<double> expected{log_probability(model, weights, source, {kEos})};
  for (Token first = kUnk; first < 9; ++first) {
    for (Token second = kEos; second < 9; ++second)
      expected.push_back(log_probability(model, weights, source, {first, second}) / 2);
  }
  std::sort(expected.rbegin(), expected.rend());
  std::vector<double> found;
  const auto results =
      search(model, weights, {source}, {.beam = 100, .max_length_ratio = 0, .max_length_extra = 2});
  for (const Hypothesis& output : results[0]) found.push_back(output.score);
  CHECK(distance(found, expected) < 1e-9);
}

TEST_CASE("samples follow the model's distribution") {
  const Transformer model(small_config("prenorm", {0, 1}));
  const Weights<double> weights = busy_weights<double>(model);
  Sentences prompts;
  for (int i = 0; i < 2000; ++i) prompts.add({});
  std::vector<double> shares(9);
  for (const auto& outputs : search(model, weights, prompts, {.max_length_extra = 1, .temperature = 1})) {
    shares[outputs[0].tokens.empty() ? kEos : outputs[0].tokens[0]] += 1.0 / 2000;
  }
  const auto chance = [&](Token token) { return std::exp(log_probability(model, weights, {}, {token})); };
  CHECK(shares[kPad] + shares[kBos] == 0);
  for (Token token = kEos; token < 9; ++token)
    CHECK(near(shares[token], chance(token) / (1 - chance(kPad) - chance(kBos)), 0.04));
}

TEST_CASE("top-k and top-p sample among the likeliest tokens, in proportion") {
  const Transformer model(small_config("prenorm", {0, 1}));
  const Weights<double> weights = busy_weights<double>(model);
  std::vector<std::pair<double, Token>> likeliest;
  double all = 0;
  for (Token token = kEos; token < 9; ++token)
    all += likeliest.emplace_back(std::exp(log_probability(model, weights, {}, {token})), token).first;
  std::ranges::sort(likeliest, std::greater());
  const double of_three = likeliest[0].first + likeliest[1].first + likeliest[2].first;
  Sentences prompts;
  for (int i = 0; i < 1000; ++i) prompts.add({});
  for (const auto& [top_k, top_p] : {std::pair<Index, double>(3, 1), {0, of_three / all - 1e-6}}) {
    std::map<Token, double> shares;
    for (const auto& outputs :
         search(model, weights, prompts,
                {.max_length_extra = 1, .temperature = 1, .top_k = top_k, .top_p = top_p}))
      shares[outputs[0].tokens.empty() ? kEos : outputs[0].tokens[0]] += 1.0 / 1000;
    CHECK(shares.size() == 3);
    for (const auto& [chance, token] : std::span(likeliest).first(3))
      CHECK(near(shares[token], chance / of_three, 0.06));
  }
}

TEST_CASE("sources of one length are shared evenly among the cores") {
  const Transformer model(small_config("deepnorm"));
  Sentences sources;
  for (Index count = 1; count <= 200; ++count) {
    CAPTURE(count);
    sources.add(std::vector<Token>{5, kEos});
    const std::vector<Range> batches = plan_search(model, sources, {.beam = 5}).batches;
    CHECK((length(batches) == count || length(batches) % available_cores() == 0));
    CHECK(batches.front().size() - batches.back().size() <= 1);
    CHECK(batches.back().last == count);
  }
}

TEST_CASE("logits that are NaN are an error") {
  const Transformer model(small_config("deepnorm"));
  Weights<float> weights = busy_weights<float>(model);
  weights[model.layout()->tensors().back()][30] = NAN;
  CHECK_REFUSED("not a number", search(model, weights, {{5, kEos}}));
}

}  // namespace deepnet::test
