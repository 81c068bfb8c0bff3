#pragma once

#include <string>

namespace gpuferry {

std::string Version();

}  // namespace gpuferry
