#include "tools/io/python_helper.hpp"

#include <cstdlib>

#include "tools/io/other_program.hpp"

namespace deepnet::tools {
namespace {

PythonHelper& python_helper() {
  static PythonHelper helper = []() -> PythonHelper {
    const char* program = std::getenv("DEEPNET_HELPER");
    if (program == nullptr || *program == '\0') return nullptr;
    return [program = std::string(program)](const std::string& request) {
      const ProgramOutput done =
          run_other_program({program, "--helper"}, request, "DEEPNET_HELPER names no program", true);
      require(done.status == 0, "{} --helper failed", program);
      return done.output;
    };
  }();
  return helper;
}

}  // namespace

void use_python_helper(PythonHelper helper) { python_helper() = std::move(helper); }

bool has_python_helper() { return static_cast<bool>(python_helper()); }

Json ask_python(const Json& request, std::initializer_list<std::string_view> attachments) {
  std::string message = to_text(request);
  for (const std::string_view attachment : attachments) message.append(1, '\0').append(attachment);
  Json reply = parse_json(python_helper()(message), "the answer from Python");
  if (reply.contains("error")) fail("{}", reply["error"].get<std::string>());
  return std::move(reply["answer"]);
}

}  // namespace deepnet::tools
