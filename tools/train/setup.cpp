#include "tools/train/setup.hpp"

#include "tools/config/toml.hpp"

namespace deepnet::tools {

Setup::Setup(RunConfig wanted, Index ranks) : config(std::move(wanted)) {
  config.resolve();
  require<UsageError>(!config.resume || !config.save_dir.empty(), "resume needs the save-dir of the run");
  if (!config.save_dir.empty() && std::filesystem::exists(config.save_dir)) open_folder();
  if (config.resume) open_snapshot();

  // Weights mean nothing under another vocabulary, so one that comes with them is kept.
  std::optional<Snapshot> donor;
  if (!resumed && !config.weights.empty()) {
    TensorReader file{Path(config.weights)};
    if (Snapshot::describes(file)) donor.emplace(std::move(file));
  }
  const std::optional<Snapshot>& known = resumed ? resumed : donor;
  data = load_dataset(config, known && known->config.text.used() ? &known->vocabulary : nullptr);
  require(!known || known->vocabulary.stored() == data->vocabulary.stored(),
          "{} was trained with another vocabulary than this data's", known ? known->file.name() : "");
  if (resumed) {
    const bool same_training = state.data_fingerprint.substr(0, 16) == data->fingerprint.substr(0, 16);
    require(state.data_fingerprint == data->fingerprint, "cannot resume {}: its {} data has changed",
            config.save_dir, same_training ? "validation" : "training");
  }
  state.data_fingerprint = data->fingerprint;

  config.model.vocab_size = data->vocabulary.size();
  model.emplace(config.model);
  if (!resumed && !config.weights.empty()) check_weights(TensorReader(Path(config.weights)), *model);
  const BatchSize& whole = data->batch_size;
  const BatchSize share{(whole.pairs + ranks - 1) / ranks, whole.source_tokens / ranks,
                        whole.target_tokens / ranks};
  // From the machine's cores, so that --threads alone does not change the bits.
  const Index cores = ranks > 1 ? thread_count() : std::max(available_cores(), thread_count());
  if (config.shards == 0) config.shards = choose_shards(config.model, share, cores);
  memory = plan_memory(
      *model, {share, config.shards, thread_count(), sizeof(float), config.optimizer == "adam" ? 4 : 2},
      config.engine.recompute_span());

  if (config.save_dir.empty()) {
    config.save_dir = RunFolder::unused(fmt::format(
        "{}-{}+{}", config.model.scheme, config.model.encoder_layers, config.model.decoder_layers));
  }
  if (!folder) open_folder();
}

void Setup::open_folder() {
  folder.emplace(config.save_dir);
  require(config.resume || config.overwrite || !RunFolder::holds_run(config.save_dir),
          "{} already holds a run; add --resume to go on with it, or --overwrite to replace it",
          config.save_dir);
}

void Setup::open_snapshot() {
  const Path folder_path = config.save_dir;
  require(std::filesystem::exists(folder_path / "config.toml") ||
              std::filesystem::exists(folder_path / "last.safetensors"),
          "there is no run to resume in {}", config.save_dir);
  RunConfig before;
  if (std::filesystem::exists(folder_path / "last.safetensors")) {
    before = resumed.emplace(folder_path / "last.safetensors").config;
    state = resumed->state();
  } else {  // killed before its first snapshot, so the same config gives the same run from the start
    require(!std::filesystem::exists(folder_path / "summary.json"),
            "cannot resume {}: its last.safetensors is missing", config.save_dir);
    before.follow_format(apply_toml_file(before.settings(), folder_path / "config.toml"));
  }
  const std::string changes = describe_changes(before, config);
  require(changes.empty(), "cannot resume {}: {}", config.save_dir, changes);
  if (config.shards == 0) config.shards = before.shards;
}

Weights<float> Setup::starting_weights() const {
  if (resumed) return load_weights<float>(resumed->file, *model);
  if (!config.weights.empty()) return load_weights<float>(TensorReader(Path(config.weights)), *model);
  return model->initial_weights<float>(config.key("weights"));
}

}  // namespace deepnet::tools
