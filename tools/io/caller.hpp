#pragma once

#include <atomic>
#include <string_view>

namespace deepnet::tools {

/// What differs between a command's callers.
class Caller {
 public:
  virtual ~Caller() = default;
  /// Whether the command may join the other processes of an MPI launcher.
  virtual bool may_use_mpi() const { return false; }
  /// From now on the command has work to save, so an interrupt only sets the flag that this returns.
  virtual const std::atomic<bool>& defer_interrupts() = 0;
  /// Undoes that.
  virtual void resume_interrupts() = 0;
  /// Throws if an interrupt has come and is not deferred. Long work calls it through its Progress.
  virtual void check_interrupt() const {}
  /// True if the caller shows the stages of long work itself, so that no thread is needed for that.
  virtual bool shows_stages() const { return false; }
  virtual void show_stage(std::string_view /*name*/, double /*done*/) const {}
};

}  // namespace deepnet::tools
