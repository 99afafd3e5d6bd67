#pragma once
// All that is known of the earlier formats. tests/fixtures has a sample of each.

#include "tools/store/run_folder.hpp"

namespace deepnet::tools {

/// The kind of a file that does not say it. `keys` has the top level of its TOML or its JSON.
FileKind kind_of_earlier(const Json& keys);
/// A summary, or the result of a command, as it is written today.
Json upgraded_result(Json json);

/// After a stored config of this version was applied: sets what that version had no key for.
void upgrade_config(RunConfig& config, Index version);
/// A run's data, read by the rules that it began with.
std::unique_ptr<Dataset> load_as_recorded(const RunConfig& config, const Vocabulary* vocabulary = nullptr);
/// For a run whose summary has no fingerprint of its data.
bool has_same_batches(const RunConfig& config, const Dataset& loaded);
/// Whether a run that has no mark to say so never saved a snapshot.
bool is_unmarked_and_unsaved(const RunFolder& folder, const Path& record);

/// The snapshots of a folder that has no list of them, without their sizes and checksums.
std::vector<SnapshotList::Entry> unlisted_snapshots(const Path& folder);
/// What can be known of the model in a file that has no description of it.
ModelConfig undescribed_model(const TensorReader& file);
std::map<std::string, std::string> early_foreign_files(const Metadata& metadata);
bool has_language_tags(const Metadata& metadata);

}  // namespace deepnet::tools
