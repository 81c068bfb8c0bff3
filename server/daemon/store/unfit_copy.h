#pragma once

#include <string>

#include "lib/analysis/health/health.h"

namespace gpuferry {

// The unfit GPUs again, in a small file beside the history. No check can find wrong data a second
// time, so it must outlast damage to the history, and a return to an older backup of it.
class UnfitCopy {
 public:
  UnfitCopy(const std::string& history_path, bool simulated);

  // Puts back each fault that the records have lost.
  void Restore(health::Records& records) const;
  // After a failure, the next call tries again.
  void Update(const health::Records& records);

 private:
  std::string path_;
  // What the file holds. Empty if there is none.
  std::string saved_;
};

}  // namespace gpuferry
