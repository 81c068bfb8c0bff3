#include "lib/base/version.h"

namespace gpuferry {

std::string Version() { return GPUFERRY_VERSION; }

}  // namespace gpuferry
