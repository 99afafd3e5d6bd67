#include "tools/train/profile.hpp"

namespace deepnet::tools {

Profile::Row& Profile::row(std::string_view op) {
  const auto found = std::find_if(rows_.begin(), rows_.end(), [&](const Row& row) { return row.op == op; });
  return found != rows_.end() ? *found : rows_.emplace_back(Row{op});
}

void Profile::enter(const char* op, bool backward) {
  if (op_ != nullptr) row(op_).seconds[backward_ ? 1 : 0] += since_.seconds();
  op_ = op;
  backward_ = backward;
  since_ = {};
}

void Profile::merge(const Profile& other, double weight) {
  for (const Row& theirs : other.rows_) {
    for (std::size_t side = 0; side < theirs.seconds.size(); ++side)
      row(theirs.op).seconds[side] += weight * theirs.seconds[side];
  }
}

}  // namespace deepnet::tools
