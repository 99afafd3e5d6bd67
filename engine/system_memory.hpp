#pragma once

// All in bytes.

namespace deepnet::detail {

/// What the system, and the container if there is one, can still give.
double available_memory();
/// The memory that this process holds now.
double resident_memory();
/// The most memory that this process has held.
double peak_memory();

}  // namespace deepnet::detail
