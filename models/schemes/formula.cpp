#include "models/schemes/formula.hpp"

#include <muParser.h>

#include <cmath>

namespace deepnet::detail {

double evaluate(const char* name, const std::string& formula, const Depth& depth, Index layer) {
  constexpr std::size_t kLongest = 1000;
  if (formula == "1") return 1;
  require<UsageError>(formula.size() <= kLongest, "{}: a formula has at most {} characters", name, kLongest);
  try {
    mu::Parser parser;
    parser.DefineConst("N", depth.encoder_layers());
    parser.DefineConst("M", depth.decoder_layers());
    parser.DefineConst("L", depth.layers());
    parser.DefineConst("S", depth.sublayers());
    parser.DefineConst("l", static_cast<double>(layer + 1));
    parser.DefineConst("decoder", depth.stack == Stack::decoder ? 1 : 0);
    parser.SetExpr(formula);
    const double value = parser.Eval();
    require<UsageError>(parser.GetNumResults() == 1,
                        "{}: at character {} of '{}': a comma; a decimal takes a point", name,
                        formula.find(',') + 1, formula);
    require<UsageError>(std::isfinite(value), "{}: '{}' is {} in {} layer l = {}", name, formula, value,
                        name_of(depth.stack), layer + 1);
    return value;
  } catch (const mu::ParserError& error) {
    const Index position =
        error.GetPos() < 0 ? length(formula) : std::min<Index>(error.GetPos(), length(formula));
    const std::string& message = error.GetMsg();
    const std::string reason =
        message.substr(0, std::min(message.find(" found at"), message.find(" at position")));
    fail<UsageError>("{}: at character {} of '{}': {} (the variables are N, M, L, S, l and decoder)", name,
                     position + 1, formula, reason);
  }
}

}  // namespace deepnet::detail
