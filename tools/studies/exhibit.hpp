#pragma once

// What `demo` and `figures` share: a few runs, the depth laws, and a page that shows them all.

#include "tools/studies/cells.hpp"
#include "tools/studies/verify.hpp"

namespace deepnet::tools {

struct ExhibitConfig {
  Index depth = 0;
  Index updates = 0;
  EngineConfig engine{};
  std::string save_dir{};
  bool overwrite = false;
};

/// What tells one exhibit from another.
struct ExhibitPlan {
  const char* name;
  const char* title;
  ExhibitConfig defaults;
  std::vector<Cell> (*cells)(const RunConfig& base);  ///< `base` has the depth, the updates and the seed
  LawStudy study;
};

ExhibitPlan demo_plan();
ExhibitPlan figures_plan();

struct ExhibitResult {
  std::vector<Summary> runs;
  DepthLaws laws;
  Path page;
};

Json to_json(const ExhibitResult& result);

/// An exhibit made ready. Nothing on disk changes before train().
class Exhibit {
 public:
  Exhibit(const ExhibitPlan& plan, const ExhibitConfig& config);
  const Path& folder() const { return folder_; }
  const std::vector<Cell>& cells() const { return cells_; }

  Summaries train(const std::atomic<bool>& stop, const CellCallback& on_cell);
  /// Once every cell has a summary: measures the laws, and writes them and the page.
  ExhibitResult finish(const Summaries& summaries, const std::function<void(double)>& on_progress) const;

 private:
  std::string title_;
  LawStudy study_;
  std::optional<NewFolder> new_folder_;
  Path folder_;
  std::vector<Cell> cells_;
  std::unique_ptr<Dataset> data_;
  Cluster alone_;
};

}  // namespace deepnet::tools
