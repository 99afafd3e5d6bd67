#include "models/search.hpp"

#include <atomic>
#include <numeric>

#include "engine/threads.hpp"
#include "models/beam.hpp"
#include "models/network.hpp"
#include "ops/elementary.hpp"

namespace deepnet {
namespace {

using detail::Beam;

Index output_limit(const SearchOptions& options, Index source_length) {
  return std::max<Index>(1, std::llround(options.max_length_ratio * static_cast<double>(source_length)) +
                                options.max_length_extra);
}

/// Runs the decoder one token at a time until every beam has ended.
template <Real T>
void decode(const detail::Network& network, const Pass<T>& pass, const Sentences& sources,
            std::vector<Beam>& beams) {
  const detail::Network::Tables<T> tables(network, pass);
  detail::DecoderCache<T> cache{std::vector<std::vector<T>>(network.places.size()), {}};
  detail::Context<T> context{pass, {}};
  context.cache = &cache;
  if (network.encoder) {
    context.memory =
        network.encode(pass, tables.encoder, sources, {0, sources.size()}, context.memory_sentences);
  }

  std::int32_t cached = 0;
  for (std::int32_t position = 0;; ++position) {
    std::vector<Token> tokens;
    std::vector<std::int32_t> history;
    std::vector<std::int32_t> offsets{0};
    for (Beam& beam : beams) {
      for (Beam::Live& hypothesis : beam.live()) {
        tokens.push_back(beam.next_input(hypothesis));
        hypothesis.cache_rows.push_back(cached++);
        history.insert(history.end(), hypothesis.cache_rows.begin(), hypothesis.cache_rows.end());
      }
      offsets.push_back(static_cast<std::int32_t>(tokens.size()));
    }
    if (tokens.empty()) return;
    cache.history = {history.data(), {length(tokens), position + 1}};

    const Scope<T> step(pass.tape);
    const std::vector<std::int32_t> positions(tokens.size(), position);
    const Var<T> features =
        network.run(Stack::decoder, tables.decoder, {tokens, positions, offsets}, context);
    const View<const T> logits = linear(features, tables.output).value();
    for (Index i = 0; i < length(beams); ++i) {
      const Index rows = offsets[i + 1] - offsets[i];
      if (rows > 0) beams[i].advance<T>({logits.row(offsets[i]), {rows, logits.cols()}});
    }
  }
}

/// Without a decoder the positions do not depend on each other, so the beams read the encoder's rows in turn.
template <Real T>
void label(const detail::Network& network, const Pass<T>& pass, const Sentences& sources,
           std::vector<Beam>& beams) {
  const detail::Network::Tables<T> tables(network, pass);
  Offsets offsets;
  const Var<T> features = network.encode(pass, tables.encoder, sources, {0, sources.size()}, offsets);
  const View<const T> logits = linear(features, tables.output).value();
  for (Index i = 0; i < length(beams); ++i) {
    for (Index row = offsets[i]; !beams[i].live().empty(); ++row) {
      const Scope<T> step(pass.tape);
      const View<T> copies = pass.tape.make("logits", {length(beams[i].live()), logits.cols()}).value();
      for (Index r = 0; r < copies.rows(); ++r) std::copy_n(logits.row(row), logits.cols(), copies.row(r));
      beams[i].advance<T>(copies);
    }
  }
}

/// Cuts the sources, sorted by length, into batches that fill the tiles, the threads and not the memory.
std::vector<Range> plan_batches(const ModelConfig& config, const Sentences& sources,
                                const std::vector<Index>& order, const SearchOptions& options) {
  constexpr Index kRows = 192;
  constexpr Index kCachedNumbers = Index{1} << 25;
  const Index numbers_a_token = 2 * config.dim * std::max<Index>(config.decoder_layers, 1);
  // By the cores and not the threads, because on OpenBLAS a row's bits depend on the rows around it.
  const Index cores = available_cores();
  const Index fair = (sources.size() + cores - 1) / cores;
  std::vector<Range> batches;
  for (Index first = 0; first < sources.size(); first = batches.back().last) {
    const Index longest = length(sources[order[first]]);
    const Index tokens = longest + options.beam * output_limit(options, longest);
    const Index size = std::min({fair, kRows / options.beam, kCachedNumbers / numbers_a_token / tokens});
    batches.push_back({first, std::min(first + std::max<Index>(size, 1), sources.size())});
  }
  return batches;
}

}  // namespace

template <Real T>
std::vector<std::vector<Hypothesis>> search(const Transformer& model, const Weights<T>& weights,
                                            const Sentences& sources, const SearchOptions& options) {
  require<UsageError>(options.beam >= 1, "the beam must be at least 1, not {}", options.beam);
  require<UsageError>(options.temperature == 0 || (options.temperature > 0 && options.beam == 1),
                      "sampling needs a positive temperature and a beam of 1");
  require<UsageError>(options.outputs >= 0 && options.outputs <= options.beam,
                      "a beam of {} cannot give {} outputs", options.beam, options.outputs);
  const detail::Network& network = model.detail();
  std::vector<Index> order(sources.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return sources[a].size() > sources[b].size(); });
  const std::vector<Range> batches = plan_batches(model.config(), sources, order, options);

  std::vector<std::vector<Hypothesis>> results(sources.size());
  std::atomic<Index> next{0};
  parallel_for(std::min<Index>(length(batches), thread_count()), [&](Index /*worker*/) {
    Tape<T> tape;
    tape.use(options.products);
    for (Index number = next++; number < length(batches); number = next++) {
      const Range batch = batches[number];
      Sentences members;
      std::vector<Beam> beams;
      for (Index i = batch.first; i < batch.last; ++i) {
        const std::span<const Token> source = sources[order[i]];
        members.add(source);
        beams.emplace_back(options, network.encoder ? std::span<const Token>() : source,
                           network.decoder ? output_limit(options, length(source)) : length(source),
                           options.key.fold(order[i]));
      }
      const Scope<T> scope(tape, Recording::off);
      (network.decoder ? decode<T> : label<T>)(network, {tape, weights}, members, beams);
      for (Index i = 0; i < batch.size(); ++i)
        results[order[batch.first + i]] = std::move(beams[i]).results();
    }
  });
  return results;
}

template std::vector<std::vector<Hypothesis>> search(const Transformer&, const Weights<float>&,
                                                     const Sentences&, const SearchOptions&);
template std::vector<std::vector<Hypothesis>> search(const Transformer&, const Weights<double>&,
                                                     const Sentences&, const SearchOptions&);

}  // namespace deepnet
