#pragma once

#include "tools/cli/command.hpp"
#include "tools/diagnostics/laws.hpp"
#include "tools/studies/cells.hpp"

namespace deepnet::tools {

/// What `demo` and `figures` share: a few runs, the depth laws, and a page that shows them all.
class Exhibit : public Command {
 public:
  Exhibit(const char* name, Index depth, Index updates) : name_(name), depth_(depth), updates_(updates) {}
  Settings settings() final;
  int run(const Flags& flags) final;

 protected:
  /// `base` has the depth, the updates and the seed.
  virtual std::vector<Cell> cells(const RunConfig& base) const = 0;
  virtual LawStudy study() const = 0;
  virtual std::string title() const = 0;
  /// What to print of the cells, above the laws.
  virtual std::string runs_text(const std::vector<Cell>& cells, const std::vector<Json>& summaries) const = 0;

 private:
  const char* name_;
  Index depth_, updates_;
  EngineConfig engine_;
  std::string save_dir_;
  bool overwrite_ = false, json_ = false;
};

}  // namespace deepnet::tools
