#include "models/search.hpp"

#include <deque>
#include <mutex>

#include "engine/system_memory.hpp"
#include "engine/threads.hpp"
#include "models/decoding/beam.hpp"
#include "models/decoding/search_plan.hpp"
#include "models/decoding/searcher.hpp"
#include "models/network.hpp"

namespace deepnet {
namespace {

using detail::Beam;

/// With learned positions, an output also ends where they do.
Index longest_output(const detail::Network& network, Index wanted, Index source) {
  if (!network.decoder) return source;
  if (network.config.positions != Positions::learned) return wanted;
  return std::clamp<Index>(network.config.learned_positions - (network.encoder ? 0 : source), 1, wanted);
}

/// Runs the decoder one token at a time until every beam has ended.
template <Real T>
void decode(const detail::Network& network, const Pass<T>& pass, const Sentences& sources,
            std::vector<Beam>& beams, detail::PackedWeights<T>& packed) {
  const Var<T> tied = network.tied_table(pass);
  pass.tape.use(static_cast<detail::PackedWeights<T>*>(nullptr));  // the encoder reads its weights only once
  detail::Context<T> context = network.encode(pass, sources, {0, sources.size()}, tied);
  pass.tape.use(&packed);
  std::vector<detail::KvCache<T>> caches(network.places.size());
  context.caches = caches;
  constexpr Index kUsualLength = 64;
  Index expected_tokens = 0;
  for (const Beam& beam : beams) expected_tokens += beam.tokens_read_in(kUsualLength);
  for (Index i = 0; i < length(caches); ++i) {
    if (network.places[i].block == Block::self_attention) caches[i].expected_tokens = expected_tokens;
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
    const View<const std::int32_t> rows_seen(history.data(), {length(tokens), position + 1});
    for (detail::KvCache<T>& cache : caches) cache.history = rows_seen;

    const Scope<T> step(pass.tape);
    const std::vector<std::int32_t> positions(tokens.size(), position);
    const Var<T> features = (*network.decoder)({tokens, positions, offsets}, context, tied);
    const View<const T> logits = network.output->logits(features, pass, tied).value();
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
  const Var<T> tied = network.tied_table(pass);
  const detail::Context<T> encoded = network.encode(pass, sources, {0, sources.size()}, tied);
  const View<const T> logits = network.output->logits(encoded.memory, pass, tied).value();
  for (Index i = 0; i < length(beams); ++i) {
    for (Index row = encoded.memory_sentences[i]; !beams[i].live().empty(); ++row) {
      const Scope<T> step(pass.tape);
      const View<T> copies = pass.tape.make("logits", {length(beams[i].live()), logits.cols()}).value();
      for (Index r = 0; r < copies.rows(); ++r) std::copy_n(logits.row(row), logits.cols(), copies.row(r));
      beams[i].advance<T>(copies);
    }
  }
}

}  // namespace

template <Real T>
detail::Searcher<T>::Searcher(const Transformer& model, const Weights<T>& weights)
    : model_(model),
      weights_(weights),
      packed_(std::span(weights.data(), weights.layout()->buffer_size()),
              static_cast<Index>(available_memory() / 4)) {}

template <Real T>
std::vector<std::vector<Hypothesis>> detail::Searcher<T>::operator()(const Sentences& sources,
                                                                     const SearchOptions& options,
                                                                     std::span<const Request> requests) {
  require<UsageError>(options.beam >= 1, "the beam must be at least 1, not {}", options.beam);
  require<UsageError>(options.temperature == 0 || (options.temperature > 0 && options.beam == 1),
                      "sampling needs a positive temperature and a beam of 1");
  require<UsageError>(options.outputs >= 0 && options.outputs <= options.beam,
                      "a beam of {} cannot give {} outputs", options.beam, options.outputs);
  const detail::Network& network = model_.detail();
  const detail::SearchPlan plan = detail::plan_search(model_, sources, options);
  const std::vector<Index>& order = plan.order;

  std::vector<std::vector<Hypothesis>> results(sources.size());
  std::deque<Tape<T>> tapes(thread_count());
  std::mutex reporting;
  Index done = 0;
  detail::work_queue(length(plan.batches), length(tapes), [&](Index number, Index worker) {
    const Range batch = plan.batches[number];
    Sentences members;
    std::vector<Beam> beams;
    for (Index i = batch.first; i < batch.last; ++i) {
      const std::span<const Token> source = sources[order[i]];
      const std::span<const Token> prompt = network.encoder ? std::span<const Token>() : source;
      const Request request = requests.empty() ? Request{options.key.fold(order[i]),
                                                         detail::output_limit(options, length(source))}
                                               : requests[order[i]];
      members.add(source);
      beams.emplace_back(options, prompt, longest_output(network, request.longest_output, length(source)),
                         request.key);
    }
    Tape<T>& tape = tapes[worker];
    tape.use(options.products);
    tape.use(options.precision);
    const Scope<T> scope(tape, Recording::off);
    if (network.decoder) {
      decode<T>(network, {tape, weights_}, members, beams, packed_);
    } else {
      label<T>(network, {tape, weights_}, members, beams);
    }
    for (Index i = 0; i < batch.size(); ++i) results[order[batch.first + i]] = std::move(beams[i]).results();

    const std::lock_guard lock(reporting);
    done += batch.size();
    if (options.on_progress)
      options.on_progress(static_cast<double>(done) / static_cast<double>(sources.size()));
  });
  return results;
}

template <Real T>
std::vector<std::vector<Hypothesis>> search(const Transformer& model, const Weights<T>& weights,
                                            const Sentences& sources, const SearchOptions& options) {
  return detail::Searcher<T>(model, weights)(sources, options);
}

template class detail::Searcher<float>;
template class detail::Searcher<double>;
template std::vector<std::vector<Hypothesis>> search(const Transformer&, const Weights<float>&,
                                                     const Sentences&, const SearchOptions&);
template std::vector<std::vector<Hypothesis>> search(const Transformer&, const Weights<double>&,
                                                     const Sentences&, const SearchOptions&);

}  // namespace deepnet
