#pragma once

#include <string>
#include <vector>

namespace deepnet::tools {

struct ProgramOutput {
  int status = 0;  ///< -1 if a signal ended it
  std::string output, errors;
};

/// Runs a program from the PATH, with no shell. If there is none of that name, throws an Error that says
/// `if_missing`. With `speaks`, its standard error is ours.
ProgramOutput run_other_program(std::vector<std::string> arguments, std::string_view input,
                                const char* if_missing, bool speaks = false);

}  // namespace deepnet::tools
