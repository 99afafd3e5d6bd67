#pragma once

#include "models/scheme.hpp"

namespace deepnet {

/// A formula of a CustomScheme, at one layer.
class Formula {
 public:
  /// `name` is its setting, and `layer` counts from 0. A bad formula is a UsageError that gives its position.
  /// The model's config, which holds `text`, must outlast this.
  Formula(const char* name, const std::string& text, const Depth& depth, Index layer);

  /// Its value after so many updates. Only the first is sure to be finite.
  double after(Index updates) const { return follows_step_ ? evaluate(updates) : first_; }
  bool follows_step() const { return follows_step_; }
  /// Its value, for a setting that cannot follow the step.
  double constant() const;

 private:
  double evaluate(Index updates) const;

  const char* name_;
  const std::string& text_;
  Depth depth_;
  Index layer_;
  bool follows_step_ = false;
  double first_ = 1;
};

}  // namespace deepnet
