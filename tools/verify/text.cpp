#include "tools/io/text.hpp"
#include "tools/io/table.hpp"
#include "tools/verify/laws.hpp"

namespace deepnet::tools {
namespace {

std::string expected_text(const Law& law) {
  return law.expected ? fmt::format("{:+.2f}", *law.expected) : "-";
}

std::string measured_text(const DepthFit& fit) {
  const bool sloped = fit.shape == DepthFit::Shape::power || fit.shape == DepthFit::Shape::irregular;
  if (!sloped) return kShapes[fit.shape];
  return fmt::format("{:+.2f} ± {}", fit.slope, fit.has_interval() ? fmt::format("{:.2f}", fit.margin) : "?");
}

std::string verdict_text(const Law& law) {
  if (!law.expected) return "-";
  if (law.fails()) return "FAILS";
  if (law.is_unclear()) return "unclear";
  return law.fit.margin > 0.5 ? "holds, loosely" : "holds";
}

/// An empty table with a column for each of the law's depths.
Table depth_table(const Law& law, bool with_slope = false) {
  std::vector<std::string> header{"depth"};
  for (const Law::Point& point : law.points) header.push_back(std::to_string(point.depth));
  if (with_slope) header.emplace_back("slope");
  return {"l" + std::string(header.size() - 1, 'r'), header};
}

std::string bound_text(std::span<const Law> laws) {
  Table table = depth_table(laws.front(), true);
  bool any = false;
  for (const Law& law : laws) {
    if (!law.bound_slope) continue;
    any = true;
    std::vector<std::string> bounds{law.scheme + " bound"};
    std::vector<std::string> means{law.scheme + " measured"};
    for (const Law::Point& point : law.points) {
      bounds.push_back(fmt::format("{:.3g}", point.bound.value_or(NAN)));
      means.push_back(fmt::format("{:.3g}", point.mean));
    }
    bounds.push_back(fmt::format("{:+.2f}", std::round(*law.bound_slope * 100) / 100 + 0.0));
    means.push_back(fmt::format("{:+.2f}", law.fit.slope));
    table.add(bounds);
    table.add(means);
  }
  if (!any) return "";
  return wrapped(
             "DeepNet's bound on update_sgd is derived for width 1, in units of ‖∂loss/∂F‖, so compare how "
             "the rows grow, not their sizes:",
             "  ") +
         table.text("  ");
}

/// What a reader should take from the laws of one quantity.
std::string remark(std::span<const Law> laws) {
  const Quantity quantity = laws.front().quantity;
  if (quantity == Quantity::update_sgd) return bound_text(laws);
  if (quantity == Quantity::grad_last)
    return wrapped(
        "Xiong et al. prove the 1/√L shrinkage for this layer under Pre-Norm, and a constant under "
        "Post-Norm.",
        "  ");
  if (quantity == Quantity::update_sgd_all)
    return wrapped("DeepNet's theorem leaves these parameters out; --vector-lr-scale slows them in `train`.",
                   "  ");
  if (quantity == Quantity::update_adam)
    return wrapped("The theorem is about SGD. Adam's step does not shrink with the gradient.", "  ");
  if (quantity == Quantity::update_adam_all)
    return wrapped(
        "This is the update that training makes. Where it grows, the rate must fall with depth; "
        "deepnorm-adam and completep are built to keep it level.",
        "  ");
  std::vector<std::string> answers;
  for (const Law& law : laws) {
    if (const std::optional<bool> shrinks = shrinks_as_inverse_root(law))
      answers.push_back(law.scheme + (*shrinks ? " yes" : " no"));
  }
  if (answers.empty()) return "";
  return wrapped("The 1/√L law is popularly told of Post-Norm's first block. Is it true of this block? " +
                     join(answers, ", ") + ".",
                 "  ");
}

/// A cosine ends at 1, so its values say more than its slope.
std::string similarity_text(std::span<const Law> laws) {
  Table table = depth_table(laws.front());
  for (const Law& law : laws) {
    std::vector<std::string> row{law.scheme};
    for (const Law::Point& point : law.points) row.push_back(fmt::format("{:.4f}", point.mean));
    table.add(row);
  }
  return table.text("  ") +
         wrapped("At 1 all the tokens of a sentence are one vector, before any update.", "  ");
}

std::string slopes_text(std::span<const Law> laws) {
  Table table("lrrlll", {"scheme", "expected", "measured", "verdict", "shallow → deep", "the quantity"});
  for (const Law& law : laws) {
    table.add({law.scheme, expected_text(law), measured_text(law.fit), verdict_text(law),
               fmt::format("{:.3g} → {:.3g}", law.points.front().mean, law.points.back().mean),
               law.fit.reading()});
  }
  return table.text("  ");
}

std::string quantity_text(std::span<const Law> laws) {
  const Quantity quantity = laws.front().quantity;
  const std::string heading = fmt::format("\n{}: {}\n", name_of(quantity), meaning_of(quantity));
  if (quantity != Quantity::token_similarity) return heading + slopes_text(laws) + remark(laws);
  const bool predicted = std::ranges::any_of(laws, [](const Law& law) { return law.expected.has_value(); });
  return heading + similarity_text(laws) + (predicted ? slopes_text(laws) : "");
}

std::string tally_text(const DepthLaws& result) {
  std::vector<std::string> failed;
  std::vector<std::string> unclear;
  std::vector<std::string> too_few;
  Index judged = 0;
  for (const Law& law : result.laws) {
    if (law.expected) ++judged;
    if (law.fails()) failed.push_back(law.scheme + " " + name_of(law.quantity));
    if (law.is_unclear())
      (law.fit.has_interval() ? unclear : too_few).push_back(law.scheme + " " + name_of(law.quantity));
  }
  if (judged == 0)
    return fmt::format(
        "\nNo slope is predicted here; {} checks your own.\n",
        result.study.outside_model.empty() ? "--expect QUANTITY=SLOPE" : "expect={QUANTITY: SLOPE}");
  std::string text =
      fmt::format("\n{} of {} predictions hold, to within {} beyond the interval.\n",
                  judged - length(failed) - length(unclear) - length(too_few), judged, kSlopeTolerance);
  if (!unclear.empty())
    text += wrapped(
        "These have the predicted slope on average, but follow no power law: " + join(unclear, ", ") + ".");
  if (!too_few.empty())
    text += wrapped("Two models are too few to judge these, so add seeds or depths: " + join(too_few, ", ") +
                    ".");
  return text + (failed.empty() ? "" : wrapped("These do not: " + join(failed, ", ") + "."));
}

}  // namespace

std::string predictions_text(const DepthLaws& result) {
  Table table("llrrll", {"quantity", "scheme", "expected", "measured", "verdict", "the quantity"});
  for (const Law& law : result.laws) {
    if (!law.expected) continue;
    table.add({name_of(law.quantity), law.scheme, expected_text(law), measured_text(law.fit),
               verdict_text(law), law.fit.reading()});
  }
  return fmt::format(
      "The depth laws, as log-log slopes over {} to {} layers a stack (`deepnet verify` explains each):\n{}",
      result.study.depths.front(), result.study.depths.back(), table.text("  "));
}

std::string laws_text(const DepthLaws& result) {
  const LawStudy& study = result.study;
  const std::string model = study.outside_model.empty()
                                ? size_text(study.model)
                                : fmt::format("{} of width {}", study.outside_model, study.model.dim);
  std::string text =
      wrapped(fmt::format("Slopes of log(quantity) against log(L) at initialisation, ± two standard errors: "
                          "{}, {}, L = {} to {} layers a stack, {} seed{}.",
                          kArchitectures[study.architecture], model, study.depths.front(),
                          study.depths.back(), study.seeds, study.seeds == 1 ? "" : "s"));
  for (const Quantity quantity : quantities()) {
    std::vector<Law> laws;
    std::ranges::copy_if(result.laws, std::back_inserter(laws),
                         [&](const Law& law) { return law.quantity == quantity; });
    if (!laws.empty()) text += quantity_text(laws);
  }
  return text + tally_text(result);
}

}  // namespace deepnet::tools
