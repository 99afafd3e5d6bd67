#include "tools/train/setup.hpp"

#include "engine/division.hpp"
#include "engine/system_memory.hpp"
#include "tools/config/text_defaults.hpp"
#include "tools/config/toml.hpp"
#include "tools/io/console.hpp"
#include "tools/score/tokenizers.hpp"
#include "tools/store/migrate.hpp"
#include "tools/store/record.hpp"
#include "tools/translate/translator.hpp"

namespace deepnet::tools {
namespace {

/// Chooses the settings that were left to the corpus.
void follow_corpus(RunConfig& config, const Dataset& data) {
  choose_for_corpus(config, data.size);
  if (std::exchange(config.data.fit_vocabulary, false))
    config.data.text.vocab_size = std::max<Index>(8, data.vocabulary.size());
  if (std::exchange(config.data.fit_positions, false)) config.data.max_positions = data.max_positions;
  const auto has_no_spaces = [](const ValidationSet& set) { return is_unspaced(set.references); };
  if (config.left_to_corpus.contains("valid-tokenize") && std::ranges::all_of(data.validation, has_no_spaces))
    config.valid_tokenize = Tokenizer::characters;
  config.resolve();
}

std::unique_ptr<Dataset> load_foreign_data(const RunConfig& config, const Vocabulary& vocabulary) {
  require<UsageError>(
      config.data.text.sentencepiece_model.empty(),
      "a model from transformers keeps its own tokenizer, so it takes no sentencepiece-model");
  return load_as_recorded(config, &vocabulary);
}

/// The data, in the vocabulary of weights that are `known`.
std::unique_ptr<Dataset> load_data_for(const RunConfig& config, const Snapshot& known) {
  if (known.vocabulary.origin() != nullptr) return load_foreign_data(config, known.vocabulary);
  const bool keeps_pieces = known.config.data.text.used() && config.data.text.used();
  const std::string& given = config.data.text.sentencepiece_model;
  // A run's own model may have been moved since; the snapshot has a copy.
  const bool moved_away =
      config.resume && given == known.config.data.text.sentencepiece_model && !std::filesystem::exists(given);
  if (keeps_pieces && !given.empty() && !moved_away) {
    require(Vocabulary::of_pieces(Path(given)).to_share() == known.vocabulary.to_share(),
            "{} was trained with another vocabulary than the sentencepiece-model {}", known.file.name(),
            given);
  }
  require<UsageError>(!known.vocabulary.has_tags() || !config.data.text.directions.empty() || !keeps_pieces,
                      "{} tags each source with its target language, so name the data's with --directions",
                      known.file.name());
  std::unique_ptr<Dataset> data = load_as_recorded(config, keeps_pieces ? &known.vocabulary : nullptr);
  require(known.vocabulary.stored() == data->vocabulary.stored(),
          "{} was trained with another vocabulary than this data's", known.file.name());
  return data;
}

}  // namespace

std::optional<StoredWeights> start_of(const RunConfig& config) {
  if (!config.has_weights()) return std::nullopt;
  return StoredWeights(config);
}

void take_model_of(const StoredWeights& start, RunConfig& config) {
  config.model = start.config;
  config.pretrained_positions =
      start.origin() != nullptr ? std::optional(start.config.learned_positions) : std::nullopt;
}

std::unique_ptr<Dataset> load_data(const RunConfig& config, const std::optional<StoredWeights>& start) {
  std::unique_ptr<Dataset> data;
  if (start && start->snapshot) {
    data = load_data_for(config, *start->snapshot);
  } else if (start && start->vocabulary) {
    data = load_foreign_data(config, *start->vocabulary);
  }
  const bool vocabulary_given = data || !config.data.text.sentencepiece_model.empty();
  if (!data) data = load_as_recorded(config);
  require<UsageError>(
      config.is_fine_tuning() == (data->vocabulary.origin() != nullptr),
      "pretrained-positions goes with the weights of a model from transformers, and only with them");
  const Index most = config.data.text.vocab_size;
  if (!config.data.text.used() || !vocabulary_given || most == TextConfig().vocab_size) return data;
  require<UsageError>(config.resume || data->vocabulary.size() <= most,
                      "vocab-size is {}, but the vocabulary that was given has {} ids", most,
                      data->vocabulary.size());
  warn("vocab-size has no effect: the vocabulary is given");
  return data;
}

void require_same_data(const std::string& fingerprint, const Dataset& data, const std::string& run) {
  const bool same_training = fingerprint.substr(0, 16) == data.fingerprint.substr(0, 16);
  require(fingerprint == data.fingerprint, "cannot resume {}: its {} data has changed", run,
          same_training ? "validation" : "training");
}

void require_same_start(const RunConfig& before, const RunConfig& now, const std::string& run) {
  std::error_code missing;
  const bool moved = !before.weights.empty() && !std::filesystem::exists(before.weights);
  require(now.weights.empty() || moved || std::filesystem::equivalent(before.weights, now.weights, missing),
          "cannot resume {}: it did not start from the weights {}", run, now.weights);
}

Setup::Setup(RunConfig wanted, const Host& host, const Dataset* loaded) : config(std::move(wanted)) {
  // What a notebook holds besides this run is missing from the available memory already.
  constexpr double kProgramBytes = 64 << 20;
  const double others_bytes = std::max(0.0, resident_memory() - kProgramBytes);
  config.resolve();
  require<UsageError>(!config.resume || !config.save_dir.empty(), "resume needs the save-dir of the run");
  const bool named = !config.save_dir.empty();
  if (named) {
    // The folder would stand for the run from then on.
    std::error_code absent;
    require<UsageError>(
        config.resume || !std::filesystem::equivalent(config.weights, config.save_dir, absent),
        "{} holds the weights to start from, so give another save-dir", config.save_dir);
    folder.emplace(config);
    check_folder();
  }
  if (config.resume) open_snapshot();
  if (!resumed && config.has_weights()) start_.emplace(config);

  if (loaded != nullptr) {
    data = loaded->rebatched(config.data, config.key("data"));
  } else {
    data = resumed ? load_data_for(config, *resumed) : load_data(config, start_);
  }
  if (!config.left_to_corpus.empty()) {
    follow_corpus(config, *data);
    data = data->rebatched(config.data, config.key("data"));
  }
  config.data.text.usual_source = data->usual_source;
  if (resumed) {
    require_same_data(state.data_fingerprint, *data, config.save_dir);
    require(resumed->vocabulary.stored() == data->vocabulary.stored(),
            "cannot resume {}: its vocabulary has changed", config.save_dir);
  }
  state.data_fingerprint = data->fingerprint;

  config.model.vocab_size = data->vocabulary.size();
  model = config.transformer();
  config.scheme_fingerprint = model->fingerprint();
  if (resumed) {
    check_weights(resumed->file, *model);
  } else {
    config.started_in_memory = config.weights_in_memory != nullptr;
    if (start_) start_->check(*model);
  }
  // A sweep's process holds other cells too, so its size says nothing of this one.
  plan_resources(host, loaded == nullptr ? resident_memory() - others_bytes : 0);

  // What the run will store, it must be able to read.
  RunConfig reread;
  apply_toml(reread.settings(), config.toml(), "the run's config");
  reread.resolve();

  if (named) return;
  config.save_dir = new_folder
                        .emplace(fmt::format("{}-{}+{}", config.model.scheme, config.model.encoder_layers,
                                             config.model.decoder_layers))
                        .path();
  folder.emplace(config);
}

void Setup::plan_resources(const Host& host, double resident_bytes) {
  const BatchSize& whole = data->batch_size;
  const BatchSize share{divided_up(whole.pairs, host.ranks), whole.source_tokens / host.ranks,
                        whole.target_tokens / host.ranks};
  // From the machine's cores, so that --threads does not change the bits.
  if (config.shards == 0) config.shards = choose_shards(config.model, share, host.cores);
  Workload workload{.batch = share,
                    .shards = config.shards,
                    .threads = thread_count(),
                    .parameter_copies = config.optimizer == OptimizerConfig::Kind::sgd ? 2 : 4,
                    .neighbours = host.neighbours,
                    .resident_bytes = resident_bytes,
                    .decodes_while_training = config.valid_metric != Metric::loss,
                    .budget = host.memory,
                    .logs_updates = true};
  if (!config.data.text.is_language_model()) {  // a language model is validated by its loss alone
    for (const ValidationSet& set : data->validation) {
      const double bytes =
          decoding_memory(*model, set.pairs, default_search(config, data->vocabulary), thread_count());
      workload.decoding_bytes = std::max(workload.decoding_bytes, bytes);
    }
  }
  memory = plan_memory(*model, workload, config.engine.recompute);
}

void Setup::claim_folder() {
  folder->claim();
  check_folder();  // another run may have come while the data was read
}

void Setup::check_folder() const {
  require(config.resume || config.overwrite || !folder->holds_run(),
          "{} already holds a run; add --resume to go on with it, or --overwrite to replace it",
          config.save_dir);
}

void Setup::open_snapshot() {
  RunConfig before;
  if (RunFolder::can_resume(folder->path())) {
    require<UsageError>(!config.no_snapshots,
                        "cannot resume {} with no-snapshots: its logs would go on without its weights; to "
                        "try something out, start a new run with --weights",
                        config.save_dir);
    before = resumed.emplace(RunFolder::last_in(folder->path())).config;
    state = resumed->state();
  } else {
    before = config_of_unsaved_run();
    require(!before.started_in_memory || config.weights_in_memory,
            "cannot resume {}: it saved no snapshot, and started from a model in memory; give that as "
            "weights again",
            config.save_dir);
  }
  const std::string changes = describe_changes(before, config);
  require(changes.empty(), "cannot resume {}: {}", config.save_dir, changes);
  require_same_start(before, config, config.save_dir);
  if (config.shards == 0) config.shards = before.shards;
}

/// A run that never saved a snapshot starts again, which gives the same run. One that did is refused.
RunConfig Setup::config_of_unsaved_run() const {
  const std::optional<Path> record = RunFolder::recorded_config(folder->path());
  require(record || folder->holds_run(), "there is no run to resume in {}", config.save_dir);
  RunConfig before;
  if (record) read_record(before, *record);
  const bool unsaved = record && (RunFolder::awaits_snapshot(folder->path()) || !folder->holds_results() ||
                                  is_unmarked_and_unsaved(*folder, *record));
  require(unsaved,
          "cannot resume {}: its last.safetensors is missing; put it back, or start again with --overwrite",
          config.save_dir);
  return before;
}

Weights<float> Setup::starting_weights() const {
  if (resumed) return weights_in<float>(resumed->file, *model);
  if (start_) return start_->read<float>(*model);
  return model->initial_weights<float>(config.key("weights"));
}

void Setup::save(const SnapshotList::Entry& entry, const Weights<float>& weights, const TrainingState* state,
                 std::span<const Weights<float>> moments) const {
  ModelFile file = ModelFile::snapshot(stored(weights));
  file.add_pairs(OwnPairs::of(config, *data));
  if (state != nullptr) file.add_state(config, *state, moments);
  folder->snapshots().save(entry, file);
}

bool Setup::keep_if_best(const Weights<float>& weights, Index step, double merit) const {
  const std::optional<SnapshotList::Entry> best = folder->best();
  if (!std::isfinite(merit) || (best && best->merit >= merit)) return false;
  save({RunFolder::kBest, step, merit}, weights);
  return true;
}

}  // namespace deepnet::tools
