// For people. client/render lays the text out.

#include "client/formats/format.h"

namespace gpuferry {
namespace {

std::string Write(const Output& output) { return output.text(); }

}  // namespace

extern const Format kTableFormat = {"table", Write};

}  // namespace gpuferry
