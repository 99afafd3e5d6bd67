#include "tools/python/tensor.hpp"

#include "ops/activations.hpp"
#include "ops/elementary.hpp"
#include "ops/fused.hpp"

namespace deepnet::python {
namespace {

/// The GIL keeps other threads off it.
struct UserTape final : Owner {
  Tape<double> tape;
};
struct TapeHandle {
  std::shared_ptr<UserTape> owner = std::make_shared<UserTape>();
};

bool in_scheme(const Tensor& x) { return x.owner->stream_shape().has_value(); }
bool is_stream_shaped(const Tensor& x) { return x.shape() == x.owner->stream_shape(); }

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

void require_same_owner(const Tensor& a, const Tensor& b) {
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

/// A number or an array, on the tape of `beside`. Nothing for any other object.
std::optional<Tensor> operand(nb::handle object, const Tensor& beside) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<Tensor>(object);
  const std::optional<Array<double>> array = from_numpy<double>(object);
  if (!array) return std::nullopt;
  beside.owner->check();
  const auto put = [&]<Real T>(Var<T> var) -> AnyVar {
    const Var<T> constant = var.tape().make("constant", array->shape);
    std::ranges::transform(array->values, constant.value().begin(),
                           [](double x) { return static_cast<T>(x); });
    return constant;
  };
  return Tensor{.owner = beside.owner, .term = {std::visit(put, beside.term.var)}};
}

/// factor·x, only noted. Nothing unless x is as large as a scheme's stream.
std::optional<Tensor> noted_product(const Tensor& x, double factor) {
  if (!is_stream_shaped(x)) return std::nullopt;
  if (x.branch) x.var();
  return Tensor{.owner = x.owner, .term = {x.term.var, x.term.scale * factor}, .from_f = x.from_f};
}

/// a + b, only noted. Nothing unless it adds f's branch to the stream.
std::optional<Tensor> noted_sum(const Tensor& a, const Tensor& b) {
  require_same_owner(a, b);
  if (a.from_f == b.from_f || !is_stream_shaped(a) || !is_stream_shaped(b)) return std::nullopt;
  const Tensor& skip = a.from_f ? b : a;
  if (skip.branch) skip.var();
  return Tensor{.owner = a.owner, .term = skip.term, .branch = (a.from_f ? a : b).term};
}

Tensor add(const Tensor& a, const Tensor& b) {
  if (std::optional<Tensor> noted = noted_sum(a, b)) return *noted;
  return apply(a, b, [](auto x, auto y) { return x + y; });
}

Tensor negate(const Tensor& a) {
  if (std::optional<Tensor> noted = noted_product(a, -1)) return *noted;
  return apply(a, [](auto x) { return -x; });
}

Tensor subtract(const Tensor& a, const Tensor& b) {
  return in_scheme(a) ? add(a, negate(b)) : apply(a, b, [](auto x, auto y) { return x - y; });
}

Tensor multiply(const Tensor& a, const Tensor& b) {
  // A gain on the stream has an op of its own, which is much faster than broadcasting.
  const auto is_gain = [](const Tensor& gain, const Tensor& x) {
    return is_stream_shaped(x) && (gain.shape() == Shape{1} || gain.shape() == Shape{x.shape().cols()});
  };
  const auto times_gain = [](auto x, auto gain) { return scale(x, gain); };
  if (is_gain(b, a)) return apply(a, b, times_gain);
  if (is_gain(a, b)) return apply(b, a, times_gain);
  return apply(a, b, [](auto x, auto y) { return x * y; });
}

Tensor divide(const Tensor& a, const Tensor& b) {
  return apply(a, b, [](auto x, auto y) { return x / y; });
}

Tensor matrix_product(const Tensor& a, const Tensor& b) {
  return apply(a, b, [](auto x, auto y) { return matmul(x, y); });
}

enum class Side { left, right };

/// Python's operator, with the Tensor on that side of `other`.
template <Tensor (*op)(const Tensor&, const Tensor&), Side side>
nb::object binary(const Tensor& x, nb::handle other) {
  const bool scales = op == multiply || (op == divide && side == Side::left);
  if (scales && (PyFloat_Check(other.ptr()) || PyLong_Check(other.ptr()))) {
    const auto number = static_cast<double>(nb::float_(other));
    if (std::optional<Tensor> noted = noted_product(x, op == divide ? 1 / number : number))
      return nb::cast(*noted);
  }
  const std::optional<Tensor> y = operand(other, x);
  if (!y) return nb::not_implemented();
  return nb::cast(side == Side::left ? op(x, *y) : op(*y, x));
}

nb::object value_of(const Tensor& x) {
  return std::visit([]<Real T>(Var<T> var) { return to_numpy<T>(var.value()); }, x.var());
}

Var<double> on_user_tape(const Tensor& x, const char* what) {
  x.owner->check();
  require(!in_scheme(x), "{} is for the tensors of a Tape; in a scheme, deepnet runs backward itself", what);
  return std::get<Var<double>>(x.var());
}

Tensor variable(const TapeHandle& handle, nb::handle values) {
  const std::optional<Array<double>> array = from_numpy<double>(values);
  if (!array) throw nb::type_error("a variable's values must be real numbers");
  return {.owner = handle.owner, .term = {handle.owner->tape.variable(array->shape, array->values)}};
}

void bind_operators(nb::class_<Tensor>& tensor) {
  tensor.attr("__array_ufunc__") = nb::none();  // so that NumPy leaves array * tensor to us
  tensor.def("__add__", binary<add, Side::left>)
      .def("__radd__", binary<add, Side::right>)
      .def("__sub__", binary<subtract, Side::left>)
      .def("__rsub__", binary<subtract, Side::right>)
      .def("__mul__", binary<multiply, Side::left>)
      .def("__rmul__", binary<multiply, Side::right>)
      .def("__truediv__", binary<divide, Side::left>)
      .def("__rtruediv__", binary<divide, Side::right>)
      .def("__matmul__", binary<matrix_product, Side::left>)
      .def("__rmatmul__", binary<matrix_product, Side::right>)
      .def("__neg__", negate)
      .def("__pow__", [](const Tensor& x, double exponent) {
        return apply(x, [=]<Real T>(Var<T> var) { return pow(var, static_cast<T>(exponent)); });
      });
}

void bind_functions(nb::class_<Tensor>& tensor) {
  const auto def = [&](const char* name, auto op, const char* doc) {
    tensor.def(
        name, [op](const Tensor& x) { return apply(x, op); }, doc);
  };
  def(
      "exp", [](auto x) { return exp(x); }, "The exponential of each element.");
  def(
      "log", [](auto x) { return log(x); }, "The natural logarithm of each element.");
  def(
      "sqrt", [](auto x) { return sqrt(x); }, "The square root of each element.");
  def(
      "tanh", [](auto x) { return tanh(x); }, "The hyperbolic tangent of each element.");
  def(
      "sigmoid", [](auto x) { return sigmoid(x); }, "1 / (1 + exp(-x)) of each element.");
  def(
      "relu", [](auto x) { return relu(x); }, "max(x, 0) of each element.");
  def(
      "gelu", [](auto x) { return gelu(x); }, "The exact GELU of each element.");
  def(
      "softmax", [](auto x) { return softmax(x); }, "The softmax along the last axis.");
  def(
      "log_softmax", [](auto x) { return log_softmax(x); },
      "The logarithm of the softmax along the last axis.");
}

void bind_axes(nb::class_<Tensor>& tensor) {
  const auto sum_of = [](const Tensor& x, std::optional<int> axis) {
    return apply(x, [=](auto var) { return axis ? sum(var, *axis) : sum(var); });
  };
  const auto mean_of = [](const Tensor& x, std::optional<int> axis) {
    return apply(x, [=](auto var) { return axis ? mean(var, *axis) : mean(var); });
  };
  const auto reshaped = [](const Tensor& x, const std::vector<Index>& shape) {
    return apply(x, [&](auto var) { return reshape(var, shape_from(shape)); });
  };
  const auto transposed = [](const Tensor& x, int first, int second) {
    return apply(x, [=](auto var) { return transpose(var, first, second); });
  };
  const auto sliced = [](const Tensor& x, int axis, Index start, Index count) {
    return apply(x, [=](auto var) { return slice(var, axis, start, count); });
  };
  const auto joined = [](const Tensor& x, const Tensor& other, int axis) {
    return apply(x, other, [=](auto a, auto b) { return concatenate(a, b, axis); });
  };
  tensor
      .def("sum", sum_of, "axis"_a = nb::none(),
           "The sum of all elements, or along an axis, which stays with length 1.")
      .def("mean", mean_of, "axis"_a = nb::none(),
           "The mean of all elements, or along an axis, which stays with length 1.")
      .def("reshape", reshaped, "shape"_a, "The same elements in another shape.")
      .def("transpose", transposed, "first"_a = -2, "second"_a = -1, "Swaps two axes.")
      .def("slice", sliced, "axis"_a, "start"_a, "count"_a, "`count` entries of `axis`, from `start`.")
      .def("concatenate", joined, "other"_a, "axis"_a, "This tensor followed by `other` along `axis`.");
}

}  // namespace

AnyVar Tensor::var() const {
  owner->check();
  if (branch) {
    term = {owner->join(term, *branch)};
    branch.reset();
  } else if (term.scale != 1) {
    const auto scaled = [&]<Real T>(Var<T> x) -> AnyVar {
      return residual<T>({.branch = x, .branch_scale = term.scale});
    };
    term = {std::visit(scaled, term.var)};
  }
  return term.var;
}

Shape Tensor::shape() const {
  owner->check();
  return std::visit([](auto x) { return x.shape(); }, term.var);
}

void bind_tensors(nb::module_& module) {
  nb::class_<Tensor> tensor(
      module, "Tensor",
      "An array of numbers that remembers how it was computed. A Tape makes the first ones.\n\n"
      "+, -, *, / and @ broadcast as in NumPy, and take numbers and arrays as constants.");
  tensor
      .def_prop_ro(
          "shape", [](const Tensor& x) { return to_tuple(x.shape()); }, "The length of each axis.")
      .def_prop_ro("value", value_of, "A copy of the numbers, as a NumPy array.")
      .def_prop_ro(
          "grad", [](const Tensor& x) { return to_numpy<double>(on_user_tape(x, "grad").grad()); },
          "A copy of the gradient. It starts at zero, and each backward() adds to it.")
      .def(
          "backward",
          [](const Tensor& x) {
            const Var<double> loss = on_user_tape(x, "backward");
            loss.tape().backward(loss);
          },
          "Adds the gradient of this one number to the `grad` of every tensor that it depends on.")
      .def("__float__",
           [](const Tensor& x) { return std::visit([](auto var) -> double { return var.item(); }, x.var()); })
      .def("__repr__", [](const Tensor& x) { return nb::str("Tensor({})").format(value_of(x)); });
  bind_operators(tensor);
  bind_functions(tensor);
  bind_axes(tensor);
  nb::class_<TapeHandle>(
      module, "Tape",
      "Records a computation in float64, so that it can be run backward.\n\n"
      "Its memory is freed when it and all of its tensors are gone, so make a new one for each step.")
      .def(nb::init<>())
      .def("variable", variable, "values"_a, "A tensor that holds a copy of a number, a list or an array.");
}

}  // namespace deepnet::python
