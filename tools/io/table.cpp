#include "tools/io/table.hpp"

#include <cmath>

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

Index letters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string Table::text(std::string_view indent) const {
  std::vector<Index> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (std::size_t c = 0; c < row.size(); ++c) widths.at(c) = std::max(widths.at(c), letters_in(row[c]));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent);
    for (std::size_t c = 0; c < row.size(); ++c) {
      const std::string padding(widths[c] - letters_in(row[c]), ' ');
      line += (alignment_[c] == 'l' ? row[c] + padding : padding + row[c]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string wrapped(const std::string& paragraph, const std::string& indent) {
  std::string text;
  std::string line;
  for (const std::string_view word : split_words(paragraph)) {
    if (!line.empty() && length(indent) + letters_in(line) + letters_in(word) >= 100) {
      text += indent + line + "\n";
      line.clear();
    }
    line.append(line.empty() ? "" : " ").append(word);
  }
  return text + indent + line + "\n";
}

std::string fixed(std::optional<double> value, int digits) {
  return value ? fmt::format("{:.{}f}", *value, digits) : "-";
}

std::string norm_text(double norm) {
  if (std::isnan(norm)) return "NaN";
  return norm == 0 ? "0/underflow" : fmt::format("{:.2e}", norm);
}

}  // namespace deepnet::tools
