#include "models/search.hpp"

#include <deque>
#include <mutex>

#include "engine/system_memory.hpp"
#include "engine/threads.hpp"
#include "models/decoding/beam.hpp"
#include "models/decoding/search_plan.hpp"
#include "models/decoding/searcher.hpp"
#include "models/files/amounts.hpp"
#include "models/transformer/parts.hpp"

namespace deepnet {
namespace {

/// With learned positions, an output also ends where they do.
Index longest_output(const Transformer::Parts& parts, Index wanted, Index source) {
  if (!parts.decoder) return source;
  if (parts.config.positions != Positions::learned) return wanted;
  return std::clamp<Index>(parts.config.learned_positions - (parts.encoder ? 0 : source), 1, wanted);
}

/// What the decoder reads in one step. A beam's rows are a sentence.
struct Step {
  /// `cached` counts the rows of the caches.
  Step(std::vector<Beam>& beams, std::int32_t& cached) {
    for (Beam& beam : beams) {
      for (Beam::Live& hypothesis : beam.live()) {
        beam.add_input(hypothesis, tokens);
        while (positions.size() < tokens.size()) {
          positions.push_back(static_cast<std::int32_t>(hypothesis.cache_rows.size()));
          hypothesis.cache_rows.push_back(cached++);
        }
        last_rows.push_back(static_cast<Token>(tokens.size() - 1));
        history.emplace_back(hypothesis.cache_rows);
      }
      offsets.push_back(static_cast<std::int32_t>(tokens.size()));
    }
  }

  std::vector<Token> tokens;
  std::vector<std::int32_t> positions, offsets{0};
  std::vector<Token> last_rows;  ///< of each hypothesis, which give its logits
  std::vector<Offsets> history;  ///< as in KvCache
};

/// Runs the decoder on the whole prompts, and then one token at a time until every beam has ended.
template <Real T>
void decode(const Transformer& model, const Pass<T>& pass, const Sentences& sources, std::vector<Beam>& beams,
            PackedWeights<T>& packed) {
  const Transformer::Parts& parts = model.parts();
  const Index loops = model.loops_for(sources.longest());
  const Var<T> tied = parts.tied_table(pass);
  StackContext<T> context = parts.encode(pass, sources, {0, sources.size()}, tied, loops);
  pass.tape.keep_packed(&packed);
  std::vector<KvCache<T>> caches(length(parts.places) * loops);
  context.caches = caches;
  constexpr Index kUsualLength = 64;
  Index expected_tokens = 0;
  for (const Beam& beam : beams) expected_tokens += beam.tokens_read_in(kUsualLength);
  for (Index i = 0; i < length(caches); ++i) {
    if (parts.places[i / loops].block == Block::self_attention) caches[i].expected_tokens = expected_tokens;
  }

  std::int32_t cached = 0;
  for (Step step(beams, cached); !step.tokens.empty(); step = Step(beams, cached)) {
    for (KvCache<T>& cache : caches) cache.history = step.history;
    const Scope<T> temporary(pass.tape);
    const Var<T> features = (*parts.decoder)({step.tokens, step.positions, step.offsets}, context, tied);
    const View<const T> logits =
        parts.output->logits(lookup<T>(features, step.last_rows), pass, tied).value();
    Index done = 0;
    for (Beam& beam : beams) {
      const Index rows = length(beam.live());
      if (rows > 0) beam.advance<T>({logits.row(done), {rows, logits.cols()}});
      done += rows;
    }
  }
}

/// Without a decoder the positions do not depend on each other, so the beams read the encoder's rows in turn.
/// Each word gets one label, and only eos gets eos.
template <Real T>
void label(const Transformer& model, const Pass<T>& pass, const Sentences& sources,
           std::vector<Beam>& beams) {
  const Transformer::Parts& parts = model.parts();
  const Var<T> tied = parts.tied_table(pass);
  const StackContext<T> encoded =
      parts.encode(pass, sources, {0, sources.size()}, tied, model.loops_for(sources.longest()));
  for (Index i = 0; i < length(beams); ++i) {
    const Scope<T> sentence(pass.tape);
    const Var<T> features = slice(encoded.memory, 0, encoded.memory_sentences[i], length(sources[i]));
    const View<const T> logits = parts.output->logits(features, pass, tied).value();
    for (Index row = 0; !beams[i].live().empty(); ++row) {
      const Scope<T> step(pass.tape);
      const View<T> copies = pass.tape.make("logits", {length(beams[i].live()), logits.cols()}).value();
      for (Index r = 0; r < copies.rows(); ++r) std::copy_n(logits.row(row), logits.cols(), copies.row(r));
      beams[i].advance<T>(copies, sources[i][row] == kEos ? Beam::Ending::now : Beam::Ending::later);
    }
  }
}

}  // namespace

template <Real T>
Searcher<T>::Searcher(const Transformer& model, const Weights<T>& weights)
    : model_(model),
      weights_(weights),
      packed_(std::span(weights.data(), weights.layout()->buffer_size()),
              static_cast<Index>(available_memory() / 4)) {}

template <Real T>
std::vector<std::vector<Hypothesis>> Searcher<T>::operator()(const Sentences& sources,
                                                             const SearchOptions& options,
                                                             std::span<const Request> requests) {
  require<UsageError>(options.beam >= 1, "the beam must be at least 1, not {}", options.beam);
  require<UsageError>(options.temperature == 0 || (options.temperature > 0 && options.beam == 1),
                      "sampling needs a positive temperature and a beam of 1");
  require<UsageError>(options.outputs >= 0 && options.outputs <= options.beam,
                      "a beam of {} cannot give {} outputs", options.beam, options.outputs);
  require<UsageError>(
      options.top_k >= 0 && options.top_p > 0 && options.top_p <= 1 && options.repetition_penalty > 0,
      "top_k must be at least 0, top_p above 0 and at most 1, and repetition_penalty above 0");
  const Transformer::Parts& parts = model_.parts();
  for (const Token end : options.ends)
    require_within("a token that ends an output", end, 0, parts.config.vocab_size - 1);
  for (Index i = 0; options.verbatim && i < sources.size(); ++i)
    require(!parts.encoder && !sources[i].empty(),
            "a verbatim search needs a decoder alone, and a token to start from");
  if (parts.decoder && model_.loops_for(0) > parts.config.loops) {  // training made sure of room for its own
    const Index tokens = sources.longest() + options.beam * output_limit(options, sources.longest());
    const double bytes = static_cast<double>(cached_numbers(model_)) *
                         static_cast<double>(tokens * thread_count()) * sizeof(T);
    require(bytes <= available_memory(), "decoding with {} loops may need {} of memory, and {} is available",
            model_.loops_for(0), in_bytes(bytes), in_bytes(available_memory()));
  }
  const SearchPlan plan = plan_search(model_, sources, options);
  const std::vector<Index>& order = plan.order;

  std::vector<std::vector<Hypothesis>> results(sources.size());
  std::deque<Tape<T>> tapes(thread_count());
  std::mutex reporting;
  Index done = 0;
  work_queue(length(plan.batches), length(tapes), [&](Index number, Index worker) {
    const Range batch = plan.batches[number];
    Sentences members;
    std::vector<Beam> beams;
    for (Index i = batch.first; i < batch.last; ++i) {
      const std::span<const Token> source = sources[order[i]];
      const std::span<const Token> prompt = parts.encoder ? std::span<const Token>() : source;
      const Request request = requests.empty()
                                  ? Request{options.key.fold(order[i]), output_limit(options, length(source))}
                                  : requests[order[i]];
      members.add(source);
      beams.emplace_back(options, prompt, longest_output(parts, request.longest_output, length(source)),
                         request.key);
    }
    Tape<T>& tape = tapes[worker];
    tape.use(options.products);
    tape.use(options.precision);
    // The encoder reads its weights only once. But unless they are packed, the size of a batch would decide
    // between integers and floats, and so what a sentence gives.
    tape.keep_packed(options.precision == ProductPrecision::i16 ? &packed_ : nullptr);
    const Scope<T> scope(tape, Recording::off);
    if (parts.decoder) {
      decode<T>(model_, {tape, weights_}, members, beams, packed_);
    } else {
      label<T>(model_, {tape, weights_}, members, beams);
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
  return Searcher<T>(model, weights)(sources, options);
}

template class Searcher<float>;
template class Searcher<double>;
template std::vector<std::vector<Hypothesis>> search(const Transformer&, const Weights<float>&,
                                                     const Sentences&, const SearchOptions&);
template std::vector<std::vector<Hypothesis>> search(const Transformer&, const Weights<double>&,
                                                     const Sentences&, const SearchOptions&);

}  // namespace deepnet
