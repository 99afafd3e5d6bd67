#include "tools/store/migrate.hpp"

#include "tools/io/text.hpp"
#include "tools/store/record.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {
namespace {

TextRules rules_of(const TextConfig& text) {
  require_within("text-rules", text.rules_version, 1, TextConfig().rules_version);
  TextRules rules;
  if (text.rules_version <= 2) {
    rules.refuses_cut_fields = rules.json_lines = rules.long_words_too = rules.windows = rules.holds_out =
        false;
    rules.tags_one_language = true;
  }
  if (text.rules_version == 1) {
    require<UsageError>(
        text.columns.empty() && !text.separator && !text.unquote,
        "a run of format 1 is read by text-rules 1, which have no columns, separator or unquote");
    rules.quoted_fields = rules.invisible_is_blank = rules.every_letter = rules.samples_as_written = false;
  }
  return rules;
}

/// Format 1 scored only the pairs that the loss has, against tidied references, and took its fingerprint of
/// those.
void validate_as_format_1(Dataset& data) {
  Key hash;
  for (ValidationSet& set : data.validation) {
    for (auto line = set.not_in_loss.rbegin(); line != set.not_in_loss.rend(); ++line) {
      set.sources.erase(set.sources.begin() + *line);
      set.references.erase(set.references.begin() + *line);
    }
    set.not_in_loss.clear();
    for (const Token token : set.pairs.source.tokens()) hash = hash.fold(token);
    for (Index i = 0; i < length(set.references); ++i) {
      std::string& reference = set.references[i];
      reference =
          data.held_out ? composed(squeeze_spaces(reference)) : data.vocabulary.decode(set.pairs.target[i]);
      hash = hash.fold(reference);
    }
  }
  data.fingerprint = fmt::format("{:.16} {:016x}", data.fingerprint, hash.bits());
}

bool fits_its_name(const Snapshot& snapshot, const std::string& name) {
  const Metadata& metadata = snapshot.file.metadata();
  if (metadata.at("deepnet_format") != "snapshot") return false;
  if (metadata.contains("state")) return name == "last" || name == "diverged";
  const RunConfig& config = snapshot.config;
  if (name == "best") return config.valid_interval > 0 || metadata.contains("deepnet_model");
  if (name == "average") return config.average_last > 0;
  if (const std::optional<Index> step = kept_step(name))
    return config.average_last > 0 && (updates_in(snapshot.file) == *step || updates_in(snapshot.file) == 0);
  return name.starts_with(".best-before-last-");  // which format 2 kept for a resume
}

}  // namespace

FileKind kind_of_earlier(const Json& keys) {
  if (keys.contains("memory_estimate_bytes")) return FileKind::summary;
  // Up to format 2, a recorded config is told from a user's by having every key.
  if (!keys.contains("format-version") || !keys.contains("log-first") ||
      !keys.contains("save-interval-updates"))
    return FileKind::foreign;
  return keys.contains("depths") ? FileKind::sweep_config : FileKind::run_config;
}

Json upgraded_result(Json json) {
  if (json.contains("settings")) json.emplace("setups", Json::object());  // of a sweep
  if (!json.is_object() || json.contains("kind")) return json;
  if (json.contains("memory_estimate_bytes")) {
    json["kind"] = "summary";
    json.emplace("weights_set_aside", json["status"] == "diverged");
    if (json.contains("valid")) json["valid"].emplace("held_out", true);
    const Json diagnosis = json.value("diagnosis", Json::object());
    const Json advice = diagnosis.value("advice", Json::array());
    if (!advice.empty() && advice.back() == diagnosis.value("command", Json()))
      json["diagnosis"]["advice"].erase(advice.size() - 1);
  } else if (json.contains("findings")) {
    json.update({{"kind", "audit"}, {"format_version", 1}});
  } else if (json.contains("sublayers")) {
    json.update({{"kind", "probe"}, {"format_version", 1}});
  }
  return json;
}

void upgrade_config(RunConfig& config, Index version) {
  if (version == 1 && config.data.text.used()) config.data.text.rules_version = 1;
  // Format 2 accepted these with a Python function, which never read them.
  if (SchemeTable::is_function(config.model.scheme)) config.model.alpha = config.model.beta = std::nullopt;
}

std::unique_ptr<Dataset> load_as_recorded(const RunConfig& config, const Vocabulary* vocabulary) {
  DataConfig wanted = config.data;
  wanted.text.rules = rules_of(wanted.text);
  std::unique_ptr<Dataset> data = load_dataset(wanted, config.key("data"), vocabulary);
  if (wanted.text.rules_version <= 2) data->usual_source.reset();
  if (wanted.text.rules_version == 1 && wanted.text.used()) validate_as_format_1(*data);
  return data;
}

// Summaries of format 1 have no fingerprint, but their logs show how many tokens each batch had.
bool has_same_batches(const RunConfig& config, const Dataset& loaded) {
  const std::unique_ptr<Dataset> data = loaded.rebatched(config.data, config.key("data"));
  DataPosition position;
  bool same = true;
  read_metrics(config.save_dir, [&](const MetricsRow& row) {
    Batch batch;
    for (Index i = 0; i < config.update_freq; ++i) data->next(position, batch);
    same = same && row.tokens == static_cast<double>(batch.target.tokens().size());
  });
  return same;
}

// Format 1 left no mark, so go by whether a save was ever due.
bool is_unmarked_and_unsaved(const RunFolder& folder, const Path& record) {
  RunConfig config;
  if (apply_toml_file(config.settings(), record) != 1 || folder.holds_snapshot() ||
      std::filesystem::exists(folder / kSummaryFile))
    return false;
  return config.save_interval == 0 || digest_metrics(folder.path()).updates <= config.save_interval;
}

// Up to format 2, a run owns the snapshots whose content fits their names.
std::vector<SnapshotList::Entry> unlisted_snapshots(const Path& folder) {
  std::vector<SnapshotList::Entry> entries;
  for (const Path& path : std::filesystem::directory_iterator(folder)) {
    const std::string name = path.stem();
    const bool is_named_so =
        is_named_as_snapshot(path) || (name.starts_with(".best-") && path.extension() == ".safetensors");
    if (!is_named_so || kind_of(path) != FileKind::snapshot) continue;
    try {
      const Snapshot snapshot(path);
      if (fits_its_name(snapshot, name))
        entries.push_back({name, updates_in(snapshot.file), std::nullopt, path.filename()});
    } catch (const Error&) {
      continue;  // a damaged file is left alone
    }
  }
  return entries;
}

// Up to format 2, a run's file has its model only in its config.
ModelConfig undescribed_model(const TensorReader& file) {
  RunConfig config;
  if (Snapshot::describes(file)) {
    require(file.metadata().contains("config"), "{} is damaged: its metadata has no config", file.name());
    read_record(config, file.metadata().at("config"), file.name());
  }
  return config.model;
}

// The first files of format 3 kept only these of a model's files.
std::map<std::string, std::string> early_foreign_files(const Metadata& metadata) {
  std::map<std::string, std::string> files;
  for (const std::string key : {"tokenizer", "tokenizer_config"}) {
    if (metadata.contains(key) && !metadata.at(key).empty()) files[key + ".json"] = metadata.at(key);
  }
  if (metadata.contains("starts_with_bos_1") && metadata.at("starts_with_bos_1") == "true")
    files["config.json"] = R"({"bos_token_id": 1})";
  return files;
}

// Up to format 2, every language has one.
bool has_language_tags(const Metadata& metadata) {
  return !metadata.contains("language_tags") || metadata.at("language_tags") == "true";
}

}  // namespace deepnet::tools
