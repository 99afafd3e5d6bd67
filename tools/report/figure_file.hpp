#pragma once

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// Whether the name ends in .svg or .pdf.
bool names_a_figure(const Path& output);

/// One figure of the report on `data`, as the `output`'s name asks for it. With no `name`, it is the report's
/// first. The page's own scripts draw it, under Node.js, and rsvg-convert makes the PDF.
std::string figure_file(Json data, const std::string& name, const Path& output);

}  // namespace deepnet::tools
