#include "models/schemes/formula.hpp"

#include <muParser.h>

#include <cmath>

namespace deepnet {
namespace {

/// A parser with its variables.
struct Compiled {
  static constexpr std::array kNames{"N", "M", "L", "S", "l", "decoder", "t"};

  explicit Compiled(const std::string& text) {
    for (std::size_t i = 0; i < kNames.size(); ++i) parser.DefineVar(kNames[i], &values[i]);
    parser.SetExpr(text);
    parser.Eval();
    results = parser.GetNumResults();
    reads_step = parser.GetUsedVar().contains("t");
  }

  std::array<double, kNames.size()> values{};
  mu::Parser parser;
  int results = 0;
  bool reads_step = false;
};

/// Parsing takes longer than a narrow sublayer does, and no two threads may share a parser.
Compiled& compiled(const std::string& text) {
  thread_local std::map<std::string, Compiled> known;
  return known.try_emplace(text, text).first->second;
}

/// Where a lone = is, which muParser would take for an assignment.
std::size_t find_assignment(std::string text) {
  for (const char* comparison : {"==", "<=", ">=", "!="}) {
    for (std::size_t at = 0; (at = text.find(comparison)) != std::string::npos;) text.replace(at, 2, "  ");
  }
  return text.find('=');
}

}  // namespace

Formula::Formula(const char* name, const std::string& text, const Depth& depth, Index layer)
    : name_(name), text_(text), depth_(depth), layer_(layer) {
  constexpr std::size_t kLongest = 1000;
  if (text == "1") return;
  require<UsageError>(text.size() <= kLongest, "{}: a formula has at most {} characters", name, kLongest);
  const std::size_t assignment = find_assignment(text);
  require<UsageError>(assignment == std::string::npos,
                      "{}: at character {} of '{}': to compare, write ==", name, assignment + 1, text);
  try {
    const Compiled& formula = compiled(text);
    require<UsageError>(formula.results == 1, "{}: at character {} of '{}': a comma; a decimal takes a point",
                        name, text.find(',') + 1, text);
    follows_step_ = formula.reads_step;
  } catch (const mu::ParserError& error) {
    const Index position = error.GetPos() < 0 ? length(text) : std::min<Index>(error.GetPos(), length(text));
    const std::string& message = error.GetMsg();
    const std::string reason =
        message.substr(0, std::min(message.find(" found at"), message.find(" at position")));
    fail<UsageError>("{}: at character {} of '{}': {} (the variables are N, M, L, S, l, decoder and t)", name,
                     position + 1, text, reason);
  }
  first_ = evaluate(0);
  require<UsageError>(std::isfinite(first_), "{}: '{}' is {} in {} layer l = {}{}", name, text, first_,
                      name_of(depth.stack), layer + 1, follows_step_ ? " at t = 0" : "");
}

double Formula::constant() const {
  require<UsageError>(!follows_step_,
                      "{}: '{}' has t, which only skip-scale, branch-scale and norm-scale may have", name_,
                      text_);
  return first_;
}

double Formula::evaluate(Index updates) const {
  Compiled& formula = compiled(text_);
  formula.values = {depth_.encoder_layers(),
                    depth_.decoder_layers(),
                    depth_.layers(),
                    depth_.sublayers(),
                    static_cast<double>(layer_ + 1),
                    depth_.stack == Stack::decoder ? 1.0 : 0.0,
                    static_cast<double>(updates)};
  return formula.parser.Eval();
}

}  // namespace deepnet
