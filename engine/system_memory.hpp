#pragma once

// All in bytes.

namespace deepnet {

/// What the system, any container and this process's own limits can still give.
double available_memory();
/// The memory that this process holds now.
double resident_memory();
/// The most memory that this process has held.
double peak_memory();

}  // namespace deepnet
