#pragma once

#include <string>
#include <vector>

namespace gpuferry {

// From now on, open(2) fails for these paths in this process, as if a cgroup forbade them. Call it
// once, while no other thread opens files.
//
// nvmlInit opens the device file of every GPU that it may, and a GPU whose file is open cannot be
// reset. NVML has no setting for that, but it is made to work without the GPUs that it is denied.
void DenyFiles(std::vector<std::string> paths);

}  // namespace gpuferry
