#include "tools/report/inputs.hpp"

#include <optional>
#include <set>

#include "tools/io/lines.hpp"
#include "tools/io/rows.hpp"
#include "tools/io/text.hpp"
#include "tools/report/headings.hpp"
#include "tools/report/private_paths.hpp"
#include "tools/report/run_data.hpp"
#include "tools/store/file_kind.hpp"
#include "tools/store/logs.hpp"
#include "tools/store/migrate.hpp"

namespace deepnet::tools {
namespace {

namespace fs = std::filesystem;

bool is_run(const Path& folder) {
  return fs::exists(folder / kMetricsFile) || fs::exists(folder / kLayersFile);
}
bool is_sweep(const Path& folder) { return fs::exists(folder / kSweepResultsFile); }

/// A path whose filename() is the folder's own name, even for "." or "runs/a/".
Path with_own_name(const Path& folder) {
  const Path named = fs::absolute(folder).lexically_normal();
  return named.has_filename() ? named : named.parent_path();
}

void require_result_version(const Json& object, const Path& origin) {
  const Json version = object.value("format_version", Json());
  require_version(version.is_number_integer() ? version.get<Index>() : 0, 1, origin.string());
}

/// What `probe --json` gives, from the rows of `probe --csv`.
Json read_probe_table(const Path& path) {
  RowReader rows(path, ',', Quoting::rfc4180);
  rows.next();
  const std::vector<std::string> header = rows.fields();
  Json probes = Json::array();
  while (rows.next()) {
    require(rows.fields().size() == header.size(), "{}: not a row of probe's table", rows.place());
    Json layer;
    for (std::size_t i = 0; i < header.size(); ++i) {
      const std::string& field = rows.fields()[i];
      layer[header[i]] =
          header[i] == "stack" || header[i] == "scheme" ? Json(field) : or_null(parse_real(field));
    }
    if (probes.empty() || probes.back()["scheme"] != layer["scheme"])
      probes.push_back({{"kind", "probe"}, {"format_version", 1}, {"scheme", layer["scheme"]}});
    probes.back()["layers"].push_back(layer);
  }
  return probes.size() == 1 ? probes.front() : Json{{"kind", "probes"}, {"probes", probes}};
}

/// The JSON of train, demo and figures holds no logs. It names the folder that has them.
std::optional<Path> folder_named_in(const Json& json) {
  const auto names = [&](const char* key) { return json.contains(key) && json[key].is_string(); };
  if (json.contains("settings")) return std::nullopt;  // a sweep holds its own results
  if (names("report")) return Path(json["report"].get<std::string>()).parent_path();
  if (names("save_dir")) return Path(json["save_dir"].get<std::string>());
  return std::nullopt;
}

class Gatherer {
 public:
  void add(const ReportInput& given) {
    const Path& input = given.path;
    if (given.json) return add_result(parse_json(*given.json, input.string()), input);
    if (fs::is_directory(input)) return add_folder(input);
    const FileKind kind = kind_of(input);
    const bool is_whole = kind == FileKind::nothing || kind == FileKind::foreign || kind == FileKind::laws ||
                          kind == FileKind::sweep_results;
    const Path folder = with_own_name(input).parent_path();
    if (!is_whole && (is_run(folder) || is_sweep(folder))) return add_folder(folder);
    require(is_whole || kind == FileKind::summary,
            "{} has nothing to draw. report takes folders of runs and sweeps, and what probe, verify and "
            "audit give",
            input.string());
    Json json = input.extension() == ".csv" ? read_probe_table(input) : read_json(input);
    if (const auto logs = folder_named_in(json)) {
      require(fs::is_directory(*logs), "{} is about {}, which is not there", input.string(), logs->string());
      return add_folder(*logs);
    }
    add_result(json, input);
  }

  Json finish() && {
    for (const Path& folder : runs_) {
      Json& run = data_["runs"].emplace_back(gather_logs(folder, length(runs_)));
      run["name"] = with_own_name(folder).filename().string();
      run["setup"] = recorded_setup(folder);
      const Path file = folder / kSummaryFile;
      if (!fs::exists(file)) continue;
      run["summary"] = upgraded_result(read_json(file));
      require(run["summary"].is_object(), "{} is not a run's summary", file.string());
      require_result_version(run["summary"], file);
      remove_paths(run["summary"]);  // pages get passed around
    }
    return std::move(data_);
  }

 private:
  /// The files in a folder never lead on to another folder, so no input can lead back to itself.
  void add_folder(const Path& folder) {
    if (is_run(folder)) {
      if (seen_.insert(with_own_name(folder)).second) runs_.push_back(folder);
      return;
    }
    if (is_sweep(folder))
      return add_result(read_json(folder / kSweepResultsFile), folder / kSweepResultsFile);
    std::set<Path> members;
    for (const Path& path : fs::directory_iterator(folder)) {
      if (is_run(path) || is_sweep(path) || path.filename() == kLawsFile) members.insert(path);
    }
    require(!members.empty(), "{} holds neither a run nor the results of a sweep", folder.string());
    for (const Path& member : members) {
      if (is_run(member) || is_sweep(member)) {
        add_folder(member);
      } else {
        add_result(read_json(member), member);
      }
    }
  }

  void add_result(const Json& given, const Path& file) {
    Json json = upgraded_result(given);
    const auto is = [&](const char* kind, const char* list) {
      return json.contains(list) && json["kind"] == kind && json[list].is_array() && !json[list].empty();
    };
    if (is("sweep", "settings")) return keep("sweeps", std::move(json), file);
    if (is("verify", "laws")) return keep("studies", std::move(json), file);
    if (is("probe", "layers") && json["layers"].front().contains("grad_norm"))
      return keep("probes", std::move(json), file);
    if (is("reach", "layers")) return keep("reaches", std::move(json), file);
    if (is("audit", "kinds")) return keep("audits", std::move(json), file);
    require(!json.contains("settings") || json["kind"] != "sweep",
            "the sweep in {} has no finished cell to draw; sweep --resume goes on with it", file.string());
    require(is("probes", "probes"), "{} is not the output of a command that report can draw", file.string());
    for (const Json& probe : json["probes"]) {
      const Json& named = probe.contains("model") ? probe["model"] : probe;
      add_result(probe, file / (named.value("scheme", "probe") + ".json"));
    }
  }

  void keep(const char* section, Json json, const Path& file) {
    require_result_version(json, file);
    Path named = with_own_name(file);
    if (!seen_.insert(named).second) return;
    json.erase("save_dir");
    json.erase("cells");
    json["name"] = (file.filename() == kSweepResultsFile ? named.parent_path() : named.replace_extension())
                       .filename()
                       .string();
    data_[section].push_back(std::move(json));
  }

  Json data_ = Json::object();
  std::vector<Path> runs_;
  std::set<Path> seen_;
};

}  // namespace

Json gather_report(const std::vector<ReportInput>& inputs) {
  Gatherer gatherer;
  for (const ReportInput& input : inputs) gatherer.add(input);
  return std::move(gatherer).finish();
}

}  // namespace deepnet::tools
