#include "tools/config/command.hpp"
#include "tools/io/console.hpp"
#include "tools/python/binding.hpp"

namespace deepnet::python {
namespace {

PyObject* error_type = nullptr;
PyObject* usage_error_type = nullptr;

PyObject* add_exception(nb::module_& module, const std::string& name, const char* doc, nb::handle bases) {
  PyObject* type = PyErr_NewExceptionWithDoc(("deepnet." + name).c_str(), doc, bases.ptr(), nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr(name.c_str()) = nb::handle(type);
  return type;
}

/// Python's own exceptions, such as one from a scheme's function, never get here.
void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](PyObject* type, const std::exception& error) {
    PyErr_SetString(type, tools::printable(tools::message_of(error)).c_str());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Abandoned&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const UsageError& error) {
    raise(usage_error_type, error);
  } catch (const std::exception& error) {
    raise(error_type, error);
  }
}

}  // namespace
}  // namespace deepnet::python

NB_MODULE(_core, module) {
  using namespace deepnet::python;
  nb::set_leak_warnings(false);  // a model holds its scheme's function, whose globals may hold the model
  module.attr("version") = DEEPNET_VERSION;
  error_type =
      add_exception(module, "Error", "Anything that deepnet refuses or fails to do.", PyExc_Exception);
  usage_error_type =
      add_exception(module, "UsageError", "A setting that makes no sense, whatever the files hold.",
                    nb::make_tuple(nb::handle(error_type), nb::handle(PyExc_ValueError)));
  nb::register_exception_translator(translate);
  bind_calls(module);
  bind_models(module);
  bind_loaded_model(module);
  bind_trainer(module);
  bind_torch(module);
  bind_tensors(module);
  bind_sublayer(module);
}
