#pragma once

#include "tools/io/json.hpp"

namespace deepnet::tools {

inline constexpr const char* kWatchFile = "watch.json";

/// What is known of a PyTorch run besides its logs. It stands where a run of ours has its config.
struct WatchRecord {
  std::string model;  ///< the name of its class
  Index encoder_layers = 0;
  Index decoder_layers = 0;
  std::string scheme{};     ///< if its residual connections are deepnet.torch's
  std::string optimizer{};  ///< the name of its class, once it has made an update
  bool dropout = false;
  bool finished = false;  ///< and not interrupted
};

void write_watch_record(const Path& folder, const WatchRecord& record);
/// Nothing unless the run in this folder was watched.
std::optional<WatchRecord> read_watch_record(const Path& folder);

}  // namespace deepnet::tools
