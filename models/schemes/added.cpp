#include "models/schemes/added.hpp"

#include <mutex>

namespace deepnet::detail {
namespace {

std::mutex added_mutex;
std::map<std::string, AddedScheme, std::less<>> added_schemes;

}  // namespace

AddedScheme& add_scheme(Scheme row) {
  const std::lock_guard lock(added_mutex);
  const auto [entry, is_new] = added_schemes.try_emplace(row.name);
  if (is_new) entry->second.row = std::move(row);
  return entry->second;
}

const AddedScheme* find_added_scheme(std::string_view name) {
  const std::lock_guard lock(added_mutex);
  const auto entry = added_schemes.find(name);
  return entry != added_schemes.end() ? &entry->second : nullptr;
}

}  // namespace deepnet::detail
