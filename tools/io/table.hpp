#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/tensor.hpp"

namespace deepnet::tools {

/// Columns of text, lined up for a terminal.
class Table {
 public:
  /// `alignment` has an l or an r for each column.
  Table(std::string alignment, std::vector<std::string> header)
      : alignment_(std::move(alignment)), rows_{std::move(header)} {}
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string text(std::string_view indent = "") const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

/// Breaks a paragraph into lines of at most 100 characters.
std::string wrapped(const std::string& paragraph, const std::string& indent = "");

/// A norm in three digits. A zero, which most often is an underflow, and a NaN are named.
std::string norm_text(double norm);
/// With so many decimals; a dash for none.
std::string fixed(std::optional<double> value, int digits);

}  // namespace deepnet::tools
