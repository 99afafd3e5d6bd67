#pragma once

// Schemes that join the table while the process runs: the functions that Python is given.

#include <atomic>

#include "models/scheme.hpp"

namespace deepnet::detail {

/// Their names start with this, so that a stored run says where its scheme is to be found.
inline constexpr std::string_view kAddedPrefix = "py-";

struct AddedScheme {
  Scheme row;
  std::atomic<bool> follows_step{false};  ///< it has asked for the number of updates
};

/// find_scheme() finds it from now on. If one of its name has been added already, that one is returned.
AddedScheme& add_scheme(Scheme row);
/// Null if there is none.
const AddedScheme* find_added_scheme(std::string_view name);

/// What find_scheme() throws for such a name, if it has not been added.
class SchemeNotAdded : public UsageError {
 public:
  using UsageError::UsageError;
};

}  // namespace deepnet::detail
