#pragma once

#include "tools/cli/command.hpp"
#include "tools/studies/exhibit.hpp"

namespace deepnet::tools {

/// What the commands `demo` and `figures` share.
class ExhibitCommand : public Command {
 public:
  explicit ExhibitCommand(ExhibitPlan plan) : plan_(std::move(plan)) {}
  Settings settings() final;
  int run(const Flags& flags) final;

 protected:
  /// What to print of the runs, above the laws.
  virtual std::string runs_text(const std::vector<Cell>& cells,
                                const std::vector<Summary>& summaries) const = 0;

 private:
  int show_exhibit();

  ExhibitPlan plan_;
  ExhibitConfig config_ = plan_.defaults;
  bool json_ = false;
};

}  // namespace deepnet::tools
