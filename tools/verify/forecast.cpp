#include "tools/io/table.hpp"
#include "tools/io/text.hpp"
#include "tools/verify/laws.hpp"

namespace deepnet::tools {
namespace {

double good_rate(const Forecast& forecast) { return to_digits(1, kGoodUpdate / forecast.update_per_rate); }

std::string update_text(const Forecast& forecast, double lr) {
  if (!(forecast.update_per_rate > 0)) return "The update has no law, so it cannot be predicted.";
  const double update = forecast.update_per_rate * lr;
  return fmt::format(
      "A first update by {} at a rate of {:g} would {}. About {} is good, which a rate of {:g} gives.",
      forecast.update == Quantity::update_sgd_all ? "SGD" : "Adam", lr,
      update > 1 ? fmt::format("leave little of the initial model: in proportion, it moves the output by "
                               "{:g} times its size",
                               to_digits(2, update))
                 : fmt::format("move the output by {:.2g} of its size", update),
      kGoodUpdate, good_rate(forecast));
}

std::string collapse_text(const Forecast& forecast) {
  if (std::isnan(forecast.token_similarity)) return "The layers' outputs have no tokens to compare.";
  if (!forecast.collapse_depth)
    return fmt::format(
        "The tokens would not collapse: their similarity starts at {:.2f}, and {} is the limit.",
        std::min(forecast.token_similarity, kAlike - 0.01), kAlike);
  return fmt::format(
      "The tokens would collapse before the first update: their similarity passes {} at about {} layers.",
      kAlike, *forecast.collapse_depth);
}

}  // namespace

Json forecast_json(const Forecast& forecast, double lr) {
  return {{"depth", forecast.depth},
          {"lr", lr},
          {"quantity", name_of(forecast.update)},
          {"first_update", forecast.update_per_rate * lr},
          {"good_lr", forecast.update_per_rate > 0 ? good_rate(forecast) : NAN},
          {"token_similarity", forecast.token_similarity},
          {"collapses", forecast.collapse_depth.has_value()},
          {"collapse_depth", or_null(forecast.collapse_depth)},
          {"sentences", {update_text(forecast, lr), collapse_text(forecast)}}};
}

std::string forecast_text(const Forecast& forecast, double lr) {
  return fmt::format("\nAt {} layers, if these laws go on:\n", forecast.depth) +
         wrapped(update_text(forecast, lr), "  ") + wrapped(collapse_text(forecast), "  ");
}

}  // namespace deepnet::tools
