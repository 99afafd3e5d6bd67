#include "tools/python/autograd/tensor.hpp"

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

/// Python and NumPy call for a tensor's numbers unasked, as in math.exp(x), and its gradient would be lost.
void refuse_in_scheme(const Tensor& x) {
  x.owner->check();
  if (in_scheme(x))
    throw nb::type_error(
        "this would turn a tensor into a constant, which gets no gradient; if you mean that, use .detach(), "
        ".item() or .value");
}

double item_of(const Tensor& x) {
  return std::visit([](auto var) -> double { return var.item(); }, x.var());
}

/// NumPy's functions that give no numbers for a gradient to flow through. It refuses the others.
nb::object numpy_function(const Tensor& /*x*/, nb::handle function, nb::handle /*types*/,
                          const nb::tuple& arguments, const nb::dict& keywords) {
  constexpr std::array kHarmless{"allclose", "isclose", "array_equal", "shape",      "ndim",     "size",
                                 "argmax",   "argmin",  "argsort",     "zeros_like", "ones_like"};
  if (std::ranges::count(kHarmless, nb::cast<std::string>(function.attr("__name__"))) == 0)
    return nb::not_implemented();
  nb::list numbers;
  for (const nb::handle argument : arguments) numbers.append(numbers_in(argument));
  return function(*numbers, **keywords);
}

void bind_conversions(nb::class_<Tensor>& tensor) {
  const auto as_array = [](const Tensor& x, nb::handle dtype, nb::handle /*copy*/) {
    refuse_in_scheme(x);
    return nb::borrow<NumpyArray>(nb::module_::import_("numpy").attr("asarray")(value_of(x), dtype));
  };
  tensor.def_prop_ro("value", value_of, "A copy of the numbers, as a NumPy array.")
      .def("item", item_of, "The value of a tensor that has one element.")
      .def("__float__",
           [](const Tensor& x) {
             refuse_in_scheme(x);
             return item_of(x);
           })
      .def("__bool__", [](const Tensor& x) { return nb::cast<bool>(value_of(x).attr("__bool__")()); })
      .def("__array__", as_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__array_function__", numpy_function)
      .def("__repr__", [](const Tensor& x) { return nb::str("Tensor({})").format(value_of(x)); });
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
  for (const char* name : {"abs", "__abs__"})
    def(
        name, [](auto x) { return abs(x); }, "The size of each element.");
  def(
      "detach", [](auto x) { return detach(x); }, "The same values, through which no gradient passes.");
}

}  // namespace

NumpyArray value_of(const Tensor& x) {
  return std::visit([]<Real T>(Var<T> var) { return to_numpy<T>(var.value()); }, x.var());
}

nb::object numbers_in(nb::handle object) {
  return nb::isinstance<Tensor>(object) ? nb::object(value_of(nb::cast<const Tensor&>(object)))
                                        : nb::borrow(object);
}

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
      "+, -, *, /, ** and @ broadcast as in NumPy, and take numbers and arrays as constants.");
  tensor
      .def_prop_ro(
          "shape", [](const Tensor& x) { return to_tuple(x.shape()); }, "The length of each axis.")
      .def_prop_ro(
          "ndim", [](const Tensor& x) { return x.shape().rank(); }, "The number of axes.")
      .def_prop_ro(
          "grad", [](const Tensor& x) { return to_numpy<double>(on_user_tape(x, "grad").grad()); },
          "A copy of the gradient. It starts at zero, and each backward() adds to it.")
      .def(
          "backward",
          [](const Tensor& x) {
            const Var<double> loss = on_user_tape(x, "backward");
            loss.tape().backward(loss);
          },
          "Adds the gradient of this one number to the `grad` of every tensor that it depends on.");
  bind_conversions(tensor);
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
