#include "tools/report/figure_file.hpp"

#include "tools/io/other_program.hpp"
#include "tools/io/text.hpp"
#include "tools/report/measurements.hpp"
#include "tools/store/file_kind.hpp"

namespace deepnet::tools {
namespace {

#include "figure_script.inc"  // kFigureScript, which the build makes from web/

std::string format_of(const Path& output) { return lower_case(output.extension().string()); }

}  // namespace

bool names_a_figure(const Path& output) { return format_of(output) == ".svg" || format_of(output) == ".pdf"; }

std::string figure_file(Json data, const std::string& name, const Path& output) {
  data["measurements"] = drawn_measurements();
  data["figure"] = name;
  const ProgramOutput svg = run_other_program(
      {"node", "-"}, fmt::format("{}\nprintFigure({});", kFigureScript, to_text(data)),
      "saving a figure needs Node.js 18 or later, which is Debian's and conda-forge's package nodejs");
  require<UsageError>(svg.status != 2, "{}", svg.errors);
  require(svg.status == 0, "Node.js, which must be 18 or later, could not draw the figure: {:.300}",
          svg.errors);
  if (format_of(output) == ".svg") return fmt::format("{}<!--{}-->\n", svg.output, kFigureMark);

  const ProgramOutput pdf = run_other_program(
      {"rsvg-convert", "--format=pdf"}, svg.output,
      "saving a PDF needs rsvg-convert, from Debian's package librsvg2-bin or conda-forge's librsvg");
  require(pdf.status == 0, "rsvg-convert could not make the PDF: {:.300}", pdf.errors);
  return fmt::format("{}%{}\n", pdf.output, kFigureMark);
}

}  // namespace deepnet::tools
