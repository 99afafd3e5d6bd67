#pragma once

#include <charconv>

#include "models/measure/recorder.hpp"
#include "tools/io/files.hpp"

namespace deepnet::tools {

/// The shortest digits that give the number back. It allocates nothing.
template <typename Number>
void append_digits(std::string& text, Number value) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

/// A comma, and a field of a CSV log.
void append_field(std::string& text, std::optional<double> value);
/// A comma, and a key of metrics.jsonl with its value.
void append_metric(std::string& text, std::string_view name, double value);

/// Appends to layers.csv, sublayers.csv and tensors.csv. A step is one write to each, so a reader sees whole
/// steps.
class LayerLogWriter {
 public:
  LayerLogWriter(const Path& folder, std::shared_ptr<const Layout> layout, bool with_tensors);

  void write(Index step, const LayerStatistics& statistics);
  void sync();

 private:
  /// A log that has been begun goes on with the columns that it has.
  struct Log {
    Log(const Path& path, bool of_sublayers);

    File file;
    bool of_sublayers;
    std::vector<const LayerColumn*> columns;  // null for one that this release does not measure
  };

  void write_rows(Log& log, Index step, std::span<const LayerStats> rows);

  std::shared_ptr<const Layout> layout_;
  Log layers_, sublayers_;
  std::optional<File> tensors_;
  std::vector<std::string> parts_;
  std::string text_;  // kept, so that logging allocates nothing
};

}  // namespace deepnet::tools
