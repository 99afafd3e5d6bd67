#include "tools/io/text.hpp"
#include "tools/report/table.hpp"
#include "tools/report/terminal.hpp"

namespace deepnet::tools {
namespace {

std::vector<std::string> law_row(const Json& law) {
  const double margin = (number_at(law, "high") - number_at(law, "low")) / 2;
  const Json& points = law["points"];
  std::string verdict = "-";
  if (law["holds"] == true) verdict = margin > 0.5 ? "holds, loosely" : "holds";
  if (law["holds"] == false) verdict = "FAILS";
  const bool sloped = law["shape"] == "power" || law["shape"] == "irregular";
  return {law["scheme"],
          law["expected"].is_null() ? "-" : fmt::format("{:+.2f}", number_at(law, "expected")),
          sloped ? fmt::format("{:+.2f} ± {:.2f}", number_at(law, "slope"), margin)
                 : law["shape"].get<std::string>(),
          verdict,
          fmt::format("{:.2g} → {:.2g}", number_at(points.front(), "mean"), number_at(points.back(), "mean")),
          law["reading"]};
}

std::string bound_text(const Json& study) {
  std::vector<std::string> header{"depth"};
  for (const Json& depth : study["depths"]) header.push_back(to_text(depth));
  Table table("l" + std::string(header.size() - 1, 'r'), header);
  bool any = false;
  for (const Json& law : study["laws"]) {
    if (!law["points"].front().contains("bound")) continue;
    any = true;
    for (const auto& [key, label] : {std::pair("bound", " bound"), {"mean", " measured"}}) {
      std::vector<std::string> row{law["scheme"].get<std::string>() + label};
      for (const Json& point : law["points"]) row.push_back(fmt::format("{:.3g}", number_at(point, key)));
      table.add(row);
    }
  }
  if (!any) return "";
  return wrapped(
             "DeepNet's bound on update_sgd is derived for width 1, in units of ‖∂loss/∂F‖, so compare how "
             "the rows grow, not their sizes:",
             "  ") +
         table.text("  ");
}

/// What a reader should take from the rows of one quantity.
std::string remark(const Json& study, const std::string& quantity) {
  if (quantity == "update_sgd") return bound_text(study);
  if (quantity == "grad_last")
    return wrapped(
        "Xiong et al. prove the 1/√L shrinkage for this layer under Pre-Norm, and a constant under "
        "Post-Norm.",
        "  ");
  if (quantity == "update_sgd_all")
    return wrapped("DeepNet's theorem leaves these parameters out; --vector-lr-scale slows them in training.",
                   "  ");
  if (quantity == "update_adam")
    return wrapped("The theorem is about SGD. Adam's step does not shrink with the gradient.", "  ");
  std::vector<std::string> answers;
  for (const Json& law : study["laws"]) {
    if (law["quantity"] != quantity || !law.contains("shrinks_as_inverse_root")) continue;
    answers.push_back(law["scheme"].get<std::string>() +
                      (law["shrinks_as_inverse_root"] == true ? " yes" : " no"));
  }
  if (answers.empty()) return "";
  return wrapped("The 1/√L law is popularly told of Post-Norm's first block. Is it true of this block? " +
                     join(answers, ", ") + ".",
                 "  ");
}

}  // namespace

std::string predictions_text(const Json& study) {
  Table table("llrrll", {"quantity", "scheme", "expected", "measured", "verdict", "it"});
  for (const Json& law : study["laws"]) {
    if (law["holds"].is_null()) continue;
    const std::vector<std::string> row = law_row(law);
    table.add({law["quantity"], row[0], row[1], row[2], row[3], row[5]});
  }
  return fmt::format(
      "The depth laws, as log-log slopes over {} to {} layers a stack (`deepnet verify` explains each):\n{}",
      to_text(study["depths"].front()), to_text(study["depths"].back()), table.text("  "));
}

std::string laws_text(const Json& study) {
  const Json& depths = study["depths"];
  std::string text =
      wrapped(fmt::format("Slopes of log(quantity) against log(L) at initialisation, ± two standard errors: "
                          "{}, {}, L = {} to {} layers a stack, {} seeds.",
                          study["architecture"].get<std::string>(), study["size"].get<std::string>(),
                          to_text(depths.front()), to_text(depths.back()), to_text(study["seeds"])));
  const Json& laws = study["laws"];
  std::vector<std::string> failed;
  Index judged = 0;
  for (std::size_t i = 0; i < laws.size();) {
    const std::string quantity = laws[i]["quantity"];
    Table table("lrrlll", {"scheme", "expected", "measured", "verdict", "shallow → deep", "it"});
    for (; i < laws.size() && laws[i]["quantity"] == quantity; ++i) {
      table.add(law_row(laws[i]));
      judged += laws[i]["holds"].is_null() ? 0 : 1;
      if (laws[i]["holds"] == false) failed.push_back(laws[i]["scheme"].get<std::string>() + " " + quantity);
    }
    text += fmt::format("\n{}: {}\n{}{}", quantity, study["quantities"][quantity].get<std::string>(),
                        table.text("  "), remark(study, quantity));
  }
  if (judged == 0) return text + "\nNo slope is predicted here; --expect QUANTITY=SLOPE checks your own.\n";
  text += fmt::format("\n{} of {} predictions hold, to within {} beyond the interval.\n",
                      judged - length(failed), judged, number_at(study, "tolerance"));
  return failed.empty() ? text : text + wrapped("These do not: " + join(failed, ", ") + ".");
}

}  // namespace deepnet::tools
