#pragma once

#include <memory>

#include "engine/tape.hpp"
#include "tools/python/binding.hpp"

namespace deepnet::python {

using AnyVar = std::variant<Var<float>, Var<double>>;
class Owner;

/// scale·var, not yet computed.
struct Term {
  AnyVar var;
  double scale = 1;
};

/// Python's handle to a Var. It shares its Owner, so it never outlives the tape unnoticed.
///
/// In a scheme, αx + f(x) is only noted as its two terms. So it can become the one fused op that applies the
/// dropout and is measured, together with a norm that follows.
struct Tensor {
  std::shared_ptr<Owner> owner;
  mutable Term term;
  mutable std::optional<Term> branch{};
  bool from_f = false;  ///< it comes from f's output, and has not joined the stream

  /// Computes what was only noted. Throws if the tensor may not be used.
  AnyVar var() const;
  Shape shape() const;
};

/// Where tensors come from: a Tape of the user's, or one call of a scheme's function.
class Owner {
 public:
  virtual ~Owner() = default;
  /// Throws if its tensors may not be used, now or on this thread.
  virtual void check() const {}
  /// Of the residual stream. A Tape has none.
  virtual std::optional<Shape> stream_shape() const { return std::nullopt; }
  /// Adds f's branch to the stream.
  virtual AnyVar join(const Term& /*skip*/, const Term& /*branch*/) { fail("only a scheme has a branch"); }
};

}  // namespace deepnet::python
