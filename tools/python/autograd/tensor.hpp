#pragma once

#include <memory>
#include <optional>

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

inline bool in_scheme(const Tensor& x) { return x.owner->stream_shape().has_value(); }
inline bool is_stream_shaped(const Tensor& x) { return x.shape() == x.owner->stream_shape(); }

/// op(x's Var), as a Tensor. On a user's tape every gradient is kept, so that any can be read.
template <typename Op>
Tensor apply(const Tensor& x, Op op) {
  const AnyVar input = x.var();
  const bool keep_grad = !in_scheme(x);
  std::optional<nb::gil_scoped_release> released;
  if (in_scheme(x)) released.emplace();  // the shards of a step run side by side
  const AnyVar y =
      std::visit([&](auto var) -> AnyVar { return keep_grad ? op(var).keep_grad() : op(var); }, input);
  return {.owner = x.owner, .term = {y}, .from_f = x.from_f};
}

inline void require_same_owner(const Tensor& a, const Tensor& b) {
  a.owner->check();
  b.owner->check();
  require(a.owner == b.owner, "these tensors are on different tapes");
}

template <typename Op>
Tensor apply(const Tensor& a, const Tensor& b, Op op) {
  require_same_owner(a, b);
  const AnyVar other = b.var();
  Tensor y = apply(a, [&](auto var) { return op(var, std::get<decltype(var)>(other)); });
  y.from_f = a.from_f || b.from_f;
  return y;
}

/// A copy of the numbers, as a NumPy array.
NumpyArray value_of(const Tensor& x);
/// `object`, with its numbers in place of a Tensor.
nb::object numbers_in(nb::handle object);

// Each is in the file of its name.
void bind_operators(nb::class_<Tensor>& tensor);
void bind_axes(nb::class_<Tensor>& tensor);

}  // namespace deepnet::python
