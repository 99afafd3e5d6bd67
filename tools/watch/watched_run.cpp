#include "tools/watch/watched_run.hpp"

#include "tools/diagnose/advice.hpp"
#include "tools/io/text.hpp"
#include "tools/store/layer_log_writer.hpp"
#include "tools/train/summary.hpp"

namespace deepnet::tools {
namespace {

void check_folder(const RunFolder& folder, const WatchRecord& record, bool overwrite, Index done) {
  const std::string name = folder.path().string();
  require(!RunFolder::recorded_config(folder.path()) && !folder.holds_snapshot(),
          "{} holds a run of deepnet's own; choose another save_dir", name);
  if (overwrite || !folder.holds_results()) return;
  require(done > 0,
          "{} already holds a run; add overwrite=True to replace it, or start_step to go on with it", name);
  const std::optional<WatchRecord> before = read_watch_record(folder.path());
  require(before && before->encoder_layers == record.encoder_layers &&
              before->decoder_layers == record.decoder_layers,
          "cannot go on with the run in {}: it has other layers", name);
}

}  // namespace

WatchedRun::WatchedRun(const std::string& save_dir, WatchRecord record, bool overwrite, Index done)
    : record_(std::move(record)) {
  std::optional<NewFolder> made;
  RunConfig config;
  config.save_dir = std::filesystem::absolute(  // the caller may change its directory
      save_dir.empty() ? made.emplace(record_.model).path() : Path(save_dir));
  folder_.emplace(config);
  Outputs(Outputs::Overwrite::never).writes(path() / kWatchFile, FileKind::watch_record);
  check_folder(*folder_, record_, overwrite, done);
  folder_->claim();
  check_folder(*folder_, record_, overwrite, done);  // another run may have come before the lock

  std::filesystem::remove(path() / kSummaryFile);
  if (overwrite) folder_->remove_logs();
  folder_->truncate_logs(done, done);
  write_watch_record(path(), record_);
  metrics_.emplace(path() / kMetricsFile, File::Mode::append);
  if (layers_.emplace(path() / kLayersFile, File::Mode::append).size() == 0)
    layers_->write(fmt::format("step,stack,layer,{}\n", fmt::join(kColumns, ",")));
}

void WatchedRun::note_optimizer(const std::string& name) {
  if (std::exchange(record_.optimizer, name) != name) write_watch_record(path(), record_);
}

void WatchedRun::write_layers(Index step, const std::vector<Figures>& layers) {
  std::string text;
  for (Index i = 0; i < length(layers); ++i) {
    const bool in_encoder = i < record_.encoder_layers;
    text += fmt::format("{},{},{}", step, name_of(in_encoder ? Stack::encoder : Stack::decoder),
                        in_encoder ? i : i - record_.encoder_layers);
    for (const char* column : kColumns) {
      const auto found = layers[i].find(column);
      append_field(text, found != layers[i].end() ? std::optional(found->second) : std::nullopt);
    }
    text += '\n';
  }
  layers_->write(text);
}

void WatchedRun::write_metrics(Index first_step, const std::vector<Figures>& rows) {
  std::string text;
  for (Index i = 0; i < length(rows); ++i) {
    text += fmt::format(R"({{"step":{})", first_step + i);
    for (const auto& [name, value] : rows[i]) append_metric(text, name, value);
    text += "}\n";
  }
  metrics_->write(text);
}

std::optional<Diagnosis> WatchedRun::finish(bool interrupted) {
  if (metrics_->size() == 0) {
    folder_->discard();
    return std::nullopt;
  }
  metrics_->sync();
  layers_->sync();
  record_.finished = !interrupted;
  write_watch_record(path(), record_);
  Diagnosis found = diagnose_watched(read_evidence(path()), record_);
  const char* status = found.verdict == Verdict::diverged    ? "diverged"
                       : found.verdict != Verdict::undecided ? "stalled"
                       : interrupted                         ? "interrupted"
                                                             : "finished";
  folder_->write_summary({{"kind", "summary"},
                          {"format_version", kSummaryVersion},
                          {"status", status},
                          {"updates", found.updates},
                          {"diagnosis", to_json(found)}});
  return found;
}

}  // namespace deepnet::tools
