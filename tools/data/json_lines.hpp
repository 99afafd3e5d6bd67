#pragma once

// Files with a JSON object on each line, as Hugging Face's datasets and pandas write them.

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// Picks the text, or the source and the target, out of each line.
class JsonLines {
 public:
  /// Whether a file whose first line with any text is `line` is one. XML and other JSON are refused, since
  /// their markup would be learned as text.
  static bool starts_with(std::string_view line, const std::string& file);

  /// For `count` texts from each line. The `first` line shows where they are: in the fields that are `named`,
  /// at the top or under "translation", or else in those that can only mean them. Messages give its `place`.
  JsonLines(std::string_view first, const std::string& place, std::vector<std::string> named, Index count);

  /// A blank line, and null, give empty texts. Line ends within a text become spaces.
  std::vector<std::string> texts_in(std::string_view line, const std::string& place) const;
  /// The same, but they stay.
  std::vector<std::string> whole_texts_in(std::string_view line, const std::string& place) const;

 private:
  std::vector<Json::json_pointer> fields_;
};

}  // namespace deepnet::tools
