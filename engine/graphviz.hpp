#pragma once

#include <string>

#include "engine/tape.hpp"

namespace deepnet {

/// Draws what a tape does: pass it to Tape::trace before the ops run, and give dot() to Graphviz.
class Graphviz final : public Tracer {
 public:
  /// The ops so far and the values that pass between them, in the DOT language.
  std::string dot() const { return "digraph tape {\n  rankdir=LR;\n  node [shape=box];\n" + lines_ + "}\n"; }

  void made(Index id, const char* op, const Shape& shape) override {
    lines_ += fmt::format("  n{} [label=\"{} {}\"];\n", id, op, shape);
  }
  void reads(Index id, Index input) override { lines_ += fmt::format("  n{} -> n{};\n", input, id); }

 private:
  std::string lines_;
};

}  // namespace deepnet
