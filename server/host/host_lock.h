#pragma once

#include <string>

#include "common/base/files.h"

namespace gpuferry {

// One file through which all the gpuferry workers of a host, whatever their user or container, take
// turns and recognise each other. Locks end with the process, however it ends.
class HostLock {
 public:
  static absl::StatusOr<HostLock> Open(const std::string& folder);

  bool TryTakeTurn();
  void EndTurn();

  // Says that this process has a CUDA context on the GPU, from now until it exits.
  void DeclareContext(uint32_t gpu);
  // How many other workers have declared one.
  uint32_t OtherContexts(uint32_t gpu) const;

  // Utilisation lags, so each worker notes when it last loaded a GPU.
  void NoteWork();
  double SecondsSinceWork() const;

 private:
  explicit HostLock(Fd fd) : fd_(std::move(fd)) {}

  Fd fd_;
};

}  // namespace gpuferry
