#pragma once

// A run's settings as its caller would write them: a command, or a call in Python.

#include "tools/config/run_config.hpp"

namespace deepnet::tools {

/// Repeats `config`: its model, data, rate and length, and whatever else is not a default.
std::string command_for(RunConfig config);

/// Goes on with the run of `config`, at another `rate` if one is given.
std::string resume_command(const RunConfig& config, std::optional<double> rate = {});

}  // namespace deepnet::tools
